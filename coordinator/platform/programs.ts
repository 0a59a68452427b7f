import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { V1ConfigMap } from "@kubernetes/client-node";
import { type Kube, tolerate } from "../../shared/kube/client.ts";
import { paths } from "../../shared/kube/paths.ts";
import { LABEL } from "../../shared/pods/labels.ts";
import { FILE } from "../../shared/protocol/supervision.ts";
import { shortHash } from "../../shared/runtime/hash.ts";
import type { Anchors } from "./anchors.ts";

const ROLE = "programs";

/** The bundles that run inside runner pods, by file name. */
export function readPrograms(directory: string): Record<string, string> {
  const files = [FILE.supervisor, FILE.forwarder, FILE.resolver];
  return Object.fromEntries(files.map((file) => [file, readFileSync(join(directory, file), "utf8")]));
}

interface Parts {
  kube: Kube;
  anchors: Pick<Anchors, "own">;
  releaseName: string;
  namespace: string;
  files: Record<string, string>;
}

/**
 * The ConfigMaps from which runner pods mount the programs of inpod/. Each is immutable and named by its content,
 * so an upgrade never changes the programs of a running job.
 */
export class ProgramConfigMaps {
  readonly #parts: Parts;
  readonly #underWay = new Map<string | undefined, Promise<string>>();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /**
   * Makes sure of the ConfigMap that holds the programs, with a pool's private CA beside them, and resolves with its
   * name. Pools that ask at the same time share one call, since the programs are large.
   */
  publish(githubCa: string | undefined): Promise<string> {
    let publishing = this.#underWay.get(githubCa);
    if (!publishing) {
      publishing = this.#store(githubCa).finally(() => this.#underWay.delete(githubCa));
      this.#underWay.set(githubCa, publishing);
    }
    return publishing;
  }

  /** `inUse` is asked after the list has come, so that it covers whatever was published meanwhile. */
  async removeUnused(inUse: () => Set<string> | undefined): Promise<void> {
    const { kube, namespace } = this.#parts;
    const stored = await kube.list<V1ConfigMap>(paths.configMaps(namespace), {
      labelSelector: `${LABEL.role}=${ROLE}`,
    });
    for (const { metadata } of stored) {
      const name = metadata?.name ?? "";
      const used = inUse();
      if (used && !used.has(name)) await kube.remove(paths.configMaps(namespace, name));
    }
  }

  async #store(githubCa: string | undefined): Promise<string> {
    const { kube, anchors, releaseName, namespace, files } = this.#parts;
    const data = githubCa ? { ...files, [FILE.githubCa]: githubCa } : files;
    const name = `${releaseName}-programs-${shortHash(data)}`;
    const stored = await kube.get<V1ConfigMap>(paths.configMaps(namespace, name)).catch(tolerate(404));
    if (!stored) {
      const configMap = { metadata: { name, labels: { [LABEL.role]: ROLE } }, immutable: true, data };
      await kube.create(paths.configMaps(namespace), anchors.own(namespace, configMap)).catch(tolerate(409));
      return name;
    }
    // If the anchor has been made anew, the garbage collector is about to delete what the old one owned.
    const owned = anchors.own(namespace, stored);
    if (ownerUid(owned) !== ownerUid(stored)) await kube.replace(paths.configMaps(namespace, name), owned);
    return name;
  }
}

const ownerUid = ({ metadata }: V1ConfigMap) => metadata?.ownerReferences?.[0]?.uid;
