import type { V1ConfigMap, V1Deployment, V1Pod } from "@kubernetes/client-node";
import type { Values } from "../../shared/config/schema.ts";
import { hasStatus, tolerate } from "../../shared/kube/client.ts";
import { paths } from "../../shared/kube/paths.ts";
import { namesOf, type Release } from "../../shared/config/release.ts";
import type { Flags } from "../flags.ts";
import { type Cluster, connect } from "./connect.ts";

export interface Installation extends Cluster {
  release: Release;
}

const NAME = "app.kubernetes.io/name=berth";
const INSTANCE = "app.kubernetes.io/instance";

function releaseOf({ metadata, spec }: V1Deployment): Release[] {
  const flag = "--job-namespace=";
  const args = spec?.template.spec?.containers.flatMap((container) => container.args ?? []);
  const jobNamespace = args?.find((arg) => arg.startsWith(flag))?.slice(flag.length);
  const name = metadata?.labels?.[INSTANCE];
  const namespace = metadata?.namespace;
  return name && namespace && jobNamespace ? [{ name, namespace, jobNamespace }] : [];
}

/**
 * Searches all namespaces, or only the one given with -n. A user who may not list them all gets the context's namespace.
 * Of several releases, a single one in the context's namespace is chosen.
 */
async function findRelease({ kube, config }: Cluster, flags: Flags): Promise<Release> {
  const own = config.getContextObject(config.getCurrentContext())?.namespace ?? "default";
  const list = (namespace: string | undefined) => {
    const within = namespace ? `/namespaces/${encodeURIComponent(namespace)}` : "";
    return kube.list<V1Deployment>(`/apis/apps/v1${within}/deployments`, { labelSelector: NAME });
  };
  let searched = flags.namespace;
  const deployments = await list(searched)
    .catch((error: unknown) => {
      if (searched || !hasStatus(error, 403)) throw error;
      searched = own;
      return list(own);
    })
    .catch((cause: unknown) => {
      const hint = hasStatus(cause, 403) && !flags.namespace ? " (name the release's namespace with -n)" : "";
      throw new Error(`cannot look for Berth at ${config.getCurrentCluster()?.server}${hint}`, { cause });
    });
  const all = deployments.flatMap(releaseOf);
  const named = all.filter(({ name }) => name === (flags.release ?? name));
  const near = named.filter(({ namespace }) => namespace === own);
  const [only, ...others] = near.length === 1 ? near : named;
  if (only && others.length === 0) return only;
  const choices = all.map(({ name, namespace }) => `-n ${namespace} --release ${name}`).join(", or ");
  if (only) throw new Error(`there are several releases; choose one: ${choices}`);
  const where = `${searched ? `the namespace ${searched}` : "any namespace"} of the context ${config.getCurrentContext()}`;
  const next = choices ? `there is ${choices}` : "check -n and --context, or see helm list -A";
  throw new Error(`no release ${flags.release ?? "of Berth"} is in ${where}; ${next}`);
}

export async function findInstallation(flags: Flags): Promise<Installation> {
  const cluster = await connect(flags);
  return { ...cluster, release: await findRelease(cluster, flags) };
}

export function ownPods({ kube, release }: Installation, component: "coordinator" | "agent"): Promise<V1Pod[]> {
  const labelSelector = `${NAME},${INSTANCE}=${release.name},app.kubernetes.io/component=${component}`;
  return kube.list(paths.pods(release.namespace), { labelSelector });
}

/** The installed values, or nothing if they are invalid. The schema is imported late, so that `status` need not load it. */
export async function installedValues({ kube, release }: Installation): Promise<Values | undefined> {
  const { CONFIG_KEY, readConfig } = await import("../../shared/config/read.ts");
  const path = paths.configMaps(release.namespace, namesOf(release).config);
  const stored = await kube.get<V1ConfigMap>(path).catch(tolerate(404));
  return readConfig(stored?.data?.[CONFIG_KEY] ?? "").values;
}
