import { EventEmitter, once } from "node:events";
import type { V1Node, V1Pod } from "@kubernetes/client-node";
import { nodeLabel } from "../../shared/hash.ts";
import { paths } from "../../shared/kube/paths.ts";
import { type Context, watch, watchOne } from "../../shared/kube/watch.ts";
import { LABEL } from "../../shared/labels.ts";
import { isFinished } from "../../shared/pod-trouble.ts";
import { podRoom, type Room } from "../../shared/room.ts";

export interface Tenant {
  room: Room;
  /** Of negative priority: a scout, or a user's overprovisioning. */
  yields: boolean;
  /** Of a DaemonSet, or static. */
  resident?: boolean;
}

/** The agent's node, the room that its pods take, and our own pods on it whole. */
export class NodeView extends EventEmitter<{ change: [] }> {
  node: V1Node | undefined;
  /** By uid. */
  readonly tenants = new Map<string, Tenant>();
  /** By name; unbound ones too. */
  readonly pods = new Map<string, V1Pod>();

  async watch(context: Context, name: string, jobNamespace: string): Promise<void> {
    this.setMaxListeners(0);
    const isOurs = ({ metadata }: V1Pod) =>
      metadata?.namespace === jobNamespace && metadata.labels?.[LABEL.node] === nodeLabel(name);
    const running = `spec.nodeName=${name},status.phase!=Succeeded,status.phase!=Failed`;
    await Promise.all([
      watchOne<V1Node>(context, paths.nodes, name, (node) => {
        this.node = node && {
          ...node,
          status: { allocatable: node.status?.allocatable, conditions: node.status?.conditions },
        };
        this.emit("change");
      }),
      watch<V1Pod>(
        context,
        paths.allPods,
        { fieldSelector: running },
        {
          put: (pod) => isOurs(pod) || this.#count(pod),
          drop: ({ uid, name: podName }) => this.pods.get(podName)?.metadata?.uid === uid || this.#uncount(uid),
        },
      ),
      watch<V1Pod>(
        context,
        paths.pods(jobNamespace),
        { labelSelector: `${LABEL.node}=${nodeLabel(name)}` },
        {
          put: (pod) => {
            delete pod.metadata?.managedFields;
            this.pods.set(pod.metadata?.name ?? "", pod);
            this.#count(pod);
          },
          drop: ({ uid, name: podName }) => {
            if (this.pods.get(podName)?.metadata?.uid === uid) this.pods.delete(podName);
            this.#uncount(uid);
          },
        },
      ),
    ]);
  }

  /** Resolves with the first answer of `check` that is not `undefined`. It is asked after each change. */
  async until<T>(check: () => T | undefined, signal: AbortSignal): Promise<T> {
    for (;;) {
      const answer = check();
      if (answer !== undefined) return answer;
      await once(this, "change", { signal });
    }
  }

  #count(pod: V1Pod): void {
    const uid = pod.metadata?.uid ?? "";
    if (isFinished(pod)) return this.#uncount(uid);
    const resident = pod.metadata?.ownerReferences?.some(({ kind }) => kind === "DaemonSet" || kind === "Node");
    this.tenants.set(uid, { room: podRoom(pod), yields: (pod.spec?.priority ?? 0) < 0, resident });
    this.emit("change");
  }

  #uncount(uid: string): void {
    this.tenants.delete(uid);
    this.emit("change");
  }
}
