import { EventEmitter, once } from "node:events";
import type { V1Node, V1Pod } from "@kubernetes/client-node";
import { paths } from "../../shared/kube/paths.ts";
import { type Context, watch, watchOne } from "../../shared/kube/watch.ts";
import { LABEL } from "../../shared/pods/labels.ts";
import { isFinished } from "../../shared/pods/pod-trouble.ts";
import { type Ownership, type Tenant, tenantOf } from "./vacancy.ts";

/** The agent's node, the room that its pods take, and our own pods on it whole. */
export class NodeView extends EventEmitter<{ change: [] }> {
  node: V1Node | undefined;
  /** By uid. */
  readonly tenants = new Map<string, Tenant>();
  /** By name. */
  readonly pods = new Map<string, V1Pod>();

  async watch(context: Context, name: string, own: Ownership): Promise<void> {
    this.setMaxListeners(0);
    await Promise.all([
      watchOne<V1Node>(context, paths.nodes, name, (node) => {
        this.node = node && {
          ...node,
          status: { allocatable: node.status?.allocatable, conditions: node.status?.conditions },
        };
        this.emit("change");
      }),
      // The API server indexes this selector. Any other would make it test every pod's change against every agent.
      watch<V1Pod>(
        context,
        paths.allPods,
        { fieldSelector: `spec.nodeName=${name}` },
        {
          put: (pod) => this.#put(pod, own),
          drop: (key) => this.#drop(key),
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

  #put(pod: V1Pod, own: Ownership): void {
    const { uid = "", name = "", namespace, labels } = pod.metadata ?? {};
    if (isFinished(pod)) this.tenants.delete(uid);
    else this.tenants.set(uid, tenantOf(pod, own));
    if (namespace === own.namespace && labels?.[LABEL.berth]) {
      delete pod.metadata?.managedFields;
      this.pods.set(name, pod);
    }
    this.emit("change");
  }

  #drop({ uid, name }: { uid: string; name: string }): void {
    if (this.pods.get(name)?.metadata?.uid === uid) this.pods.delete(name);
    this.tenants.delete(uid);
    this.emit("change");
  }
}
