import type { V1Container, V1HostAlias, V1ObjectMeta, V1Pod, V1Secret } from "@kubernetes/client-node";
import { ANNOTATION, BUSY_METADATA, LABEL, type Role } from "../../shared/pods/labels.ts";
import { merge } from "../../shared/runtime/merge.ts";
import { withoutRequests } from "../../shared/pods/workflow-plan.ts";
import type { BerthFacts } from "./berth-facts.ts";
import type { Drafted } from "./container.ts";

/** A pod, and the Secrets that must exist first: variables and registry passwords stay out of its spec. */
export interface Manifests {
  pod: V1Pod;
  secrets: V1Secret[];
}

const DNS_NAME = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;
const DOCKER_HUB = "https://index.docker.io/v1/";

function metadataOf({ id, runner }: BerthFacts, name: string): V1ObjectMeta {
  const uid = runner.metadata?.uid ?? "";
  return {
    name,
    labels: { [LABEL.berth]: id },
    ownerReferences: [{ apiVersion: "v1", kind: "Pod", name: id, uid, controller: true }],
  };
}

/** Kubernetes refuses names such as `my_db` in `hostAliases`. For those the whole file is mounted from an annotation. */
function withHosts(pod: V1Pod, added: V1HostAlias[]): V1Pod {
  const aliases = [...(pod.spec?.hostAliases ?? []), ...added]
    .map(({ ip, hostnames = [] }) => ({ ip, hostnames: hostnames.map((name) => name.toLowerCase()) }))
    .filter(({ hostnames }) => hostnames.length > 0);
  if (aliases.every(({ hostnames }) => hostnames.every((name) => DNS_NAME.test(name))))
    return merge(pod, { spec: { hostAliases: aliases } });
  const lines = [
    `127.0.0.1 localhost ${pod.metadata?.name}`,
    "::1 localhost",
    ...aliases.map(({ ip, hostnames }) => `${ip} ${hostnames.join(" ")}`),
  ];
  const items = [{ path: "hosts", fieldRef: { fieldPath: `metadata.annotations['${ANNOTATION.hosts}']` } }];
  const volumeMounts = [{ name: "hosts", mountPath: "/etc/hosts", subPath: "hosts" }];
  return merge(pod, {
    metadata: { annotations: { [ANNOTATION.hosts]: `${lines.join("\n")}\n` } },
    spec: {
      volumes: [{ name: "hosts", downwardAPI: { items } }],
      containers: pod.spec?.containers.map(({ name }) => ({ name, volumeMounts })),
    },
  });
}

export interface Assembly {
  name: string;
  role: Role;
  drafts: Drafted[];
  /** Containers that are not the job's. */
  others: { containers: V1Container[]; initContainers?: V1Container[] };
  hostAliases: V1HostAlias[];
}

/** A pod of the berth: bound to the runner's node, with no requests, busy from the start, and owned by the runner pod. */
export function assemble(facts: BerthFacts, { name, role, drafts, others, hostAliases }: Assembly): Manifests {
  const { plan, runner, workVolume } = facts;
  const secret = (suffix: string, type: string, entries: [string, string][]): V1Secret => ({
    metadata: metadataOf(facts, `${name}-${suffix}`),
    immutable: true,
    type,
    stringData: Object.fromEntries(entries),
  });
  const variables = drafts.flatMap(({ env }, owner) =>
    env.map(([, value], index): [string, string] => [`${owner}.${index}`, value]),
  );
  const logins = drafts.flatMap(({ request: { registry } }, index) => {
    if (!registry) return [];
    const auth = Buffer.from(`${registry.username}:${registry.password}`).toString("base64");
    const config = JSON.stringify({ auths: { [registry.server || DOCKER_HUB]: { auth } } });
    return [secret(`pull-${index}`, "kubernetes.io/dockerconfigjson", [[".dockerconfigjson", config]])];
  });
  const containers = drafts.flatMap(({ container, seeder, env }, owner) => {
    const withEnv = merge(container, {
      env: env.map(([key], index) => ({
        name: key,
        valueFrom: { secretKeyRef: { name: `${name}-env`, key: `${owner}.${index}` } },
      })),
    });
    return seeder ? [seeder, withEnv] : [withEnv];
  });
  const groups = drafts.flatMap((each) => each.groups);
  const pod = merge<V1Pod>(
    {
      metadata: { labels: plan.labels, annotations: plan.annotations },
      spec: {
        ...plan.spec,
        volumes: plan.spec.volumes ?? [],
        containers: [...containers, ...others.containers].map(withoutRequests),
        initContainers: others.initContainers?.map(withoutRequests),
      },
    },
    { metadata: metadataOf(facts, name) },
    { metadata: BUSY_METADATA },
    {
      metadata: { labels: { [LABEL.role]: role } },
      spec: {
        nodeName: runner.spec?.nodeName,
        hostIPC: drafts.some(({ hostIpc }) => hostIpc) || undefined,
        volumes: [workVolume, ...drafts.flatMap(({ volumes }) => volumes)],
        imagePullSecrets: logins.map(({ metadata }) => ({ name: metadata?.name })),
        securityContext:
          groups.length > 0
            ? { supplementalGroups: [...(plan.spec.securityContext?.supplementalGroups ?? []), ...groups] }
            : undefined,
      },
    },
  );
  return {
    pod: withHosts(pod, [...hostAliases, ...drafts.flatMap((each) => each.hostAliases)]),
    secrets: [...logins, ...(variables.length > 0 ? [secret("env", "Opaque", variables)] : [])],
  };
}
