import { posix } from "node:path";
import type { V1Volume, V1VolumeMount } from "@kubernetes/client-node";
import { Refusal } from "../../shared/runtime/errors.ts";
import { shortHash } from "../../shared/runtime/hash.ts";
import { WORK_VOLUME } from "../../shared/pods/workflow-plan.ts";
import type { Mount } from "./options.ts";
import { notAllowed } from "./rights.ts";

export interface Mounted {
  volume?: V1Volume;
  mount: V1VolumeMount;
  /** The volume is to be filled from the image. */
  anonymous?: boolean;
}

/** `path` as seen from `root`, if it is inside. */
function inside(root: string, path: string): string | undefined {
  const relative = posix.relative(root, path);
  return relative === ".." || relative.startsWith("../") ? undefined : relative;
}

export function memoryVolume(owner: string, target: string, sizeLimit?: string): Mounted {
  const name = `memory-${shortHash([owner, target])}`;
  return { volume: { name, emptyDir: { medium: "Memory", sizeLimit } }, mount: { name, mountPath: target } };
}

/**
 * Where a mount's source lives. A path inside the workspace or an allowed host path is always mounted as a `subPath`,
 * since the kubelet then keeps symbolic links from leading out.
 */
export function mounted(owner: string, wanted: Mount, work: string, hostPaths: string[]): Mounted {
  if (!wanted.target.startsWith("/"))
    throw new Refusal(`the mount target ${JSON.stringify(wanted.target)} is not an absolute path`);
  if (wanted.source === undefined) return memoryVolume(owner, wanted.target);
  const { source, target: mountPath, readOnly } = wanted;
  if (source === "") {
    const name = `anonymous-${shortHash([owner, mountPath])}`;
    return { volume: { name, emptyDir: {} }, mount: { name, mountPath, readOnly }, anonymous: true };
  }
  if (!source.startsWith("/")) {
    const name = `named-${shortHash(source)}`;
    return { volume: { name, emptyDir: {} }, mount: { name, mountPath, readOnly } };
  }
  const inWork = inside(work, source);
  if (inWork !== undefined) return { mount: { name: WORK_VOLUME, mountPath, readOnly, subPath: inWork || undefined } };
  const root = hostPaths.find((path) => inside(path, source) !== undefined);
  if (root === undefined && source.endsWith("/docker.sock")) {
    throw new Refusal("this pool has no Docker daemon to mount; use a pool with mode: dind");
  }
  if (root === undefined) throw notAllowed(`mounting ${source} from the node`, "allowHostPaths");
  const name = `host-${shortHash(root)}`;
  return {
    volume: { name, hostPath: { path: root } },
    mount: { name, mountPath, readOnly, subPath: inside(root, source) || undefined },
  };
}
