import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { V1ConfigMap } from "@kubernetes/client-node";
import { shortHash } from "../../shared/runtime/hash.ts";
import { tolerate } from "../../shared/kube/client.ts";
import { paths } from "../../shared/kube/paths.ts";
import { LABEL } from "../../shared/pods/labels.ts";
import { FILE } from "../../shared/protocol/supervision.ts";
import type { Term } from "../term.ts";

const ROLE = "programs";

/** The bundles that run inside runner pods, by file name. */
export function readPrograms(directory: string): Record<string, string> {
  return Object.fromEntries(
    [FILE.supervisor, FILE.hook, FILE.forwarder].map((file) => [file, readFileSync(join(directory, file), "utf8")]),
  );
}

/** Stores files in an immutable ConfigMap that is named by its content, so an upgrade never changes a running job's. */
async function publish({ kube, release, owners }: Term, data: Record<string, string>): Promise<string> {
  const name = `${release.name}-programs-${shortHash(data)}`;
  const path = paths.configMaps(release.jobNamespace);
  if (await kube.get(`${path}/${name}`).catch(tolerate(404))) return name;
  const metadata = { name, labels: { [LABEL.role]: ROLE }, ownerReferences: owners.jobs };
  await kube.create(path, { metadata, immutable: true, data }).catch(tolerate(409));
  return name;
}

/** Resolves with the name of the ConfigMap that holds the programs, and a pool's private CA beside them. */
export type Publisher = (githubCa: string | undefined) => Promise<string>;

/** Pools that ask at the same time share one answer, since the programs are large. */
export function programPublisher(term: Term, programs: Record<string, string>): Publisher {
  const underWay = new Map<string | undefined, Promise<string>>();
  return (ca) => {
    const publishing =
      underWay.get(ca) ??
      publish(term, { ...programs, ...(ca && { [FILE.githubCa]: ca }) }).finally(() => underWay.delete(ca));
    underWay.set(ca, publishing);
    return publishing;
  };
}

/** `inUse` is asked after the list has come, so that it covers whatever was published meanwhile. */
export async function removeUnusedPrograms(
  { kube, release }: Term,
  inUse: () => Set<string> | undefined,
): Promise<void> {
  const stored = await kube.list<V1ConfigMap>(paths.configMaps(release.jobNamespace), {
    labelSelector: `${LABEL.role}=${ROLE}`,
  });
  for (const { metadata: { name = "" } = {} } of stored) {
    if (inUse()?.has(name) === false) await kube.remove(paths.configMaps(release.jobNamespace, name));
  }
}
