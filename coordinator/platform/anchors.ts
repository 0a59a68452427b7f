import type { KubernetesObject, V1ConfigMap, V1OwnerReference } from "@kubernetes/client-node";
import { paths } from "../../shared/kube/paths.ts";
import { type Context, watchOne } from "../../shared/kube/watch.ts";
import { onAbort } from "../../shared/runtime/abort.ts";

/**
 * The chart puts an anchor, an empty ConfigMap, in each namespace. It owns all that is made there at run time. An
 * anchor that is made anew has a new UID, and the garbage collector deletes whatever names the old one. So anchors are
 * watched, and an owner is asked for at the moment of each create.
 */
export class Anchors {
  readonly #name: string;
  /** By namespace. The UID of a deleted anchor is kept, so that whatever is made until it returns is collected too. */
  readonly #known = new Map<string, { uid: string; exists: boolean }>();
  readonly #subscribers = new Set<() => void>();

  constructor(name: string) {
    this.#name = name;
  }

  /** Follows the anchor of a namespace. Resolves once it exists. */
  follow(context: Context, namespace: string): Promise<void> {
    const found = Promise.withResolvers<void>();
    void watchOne<V1ConfigMap>(context, paths.configMaps(namespace), this.#name, (anchor) => {
      const before = this.#known.get(namespace);
      const uid = anchor?.metadata?.uid ?? before?.uid ?? "";
      const exists = anchor !== undefined && !anchor.metadata?.deletionTimestamp;
      if (uid === before?.uid && exists === before.exists) return;
      this.#known.set(namespace, { uid, exists });
      if (exists) found.resolve();
      else context.log.warn(this.whyMissing(namespace));
      for (const subscriber of this.#subscribers) subscriber();
    });
    return found.promise;
  }

  /** Calls back whenever an anchor is deleted or made anew, until the signal aborts. */
  subscribe(onChange: () => void, signal: AbortSignal): void {
    this.#subscribers.add(onChange);
    onAbort(signal, () => this.#subscribers.delete(onChange));
  }

  /** Unset while the namespace has its anchor. */
  whyMissing(namespace: string): string | undefined {
    if (this.#known.get(namespace)?.exists) return undefined;
    return `the ConfigMap ${this.#name}, which must own all that Berth makes in ${namespace}, is missing: run helm upgrade to restore it`;
  }

  /** Naming the anchor as the controller lets `kubectl drain` evict pods without `--force`. */
  ownersIn(namespace: string): [V1OwnerReference] {
    const uid = this.#known.get(namespace)?.uid ?? "";
    return [{ apiVersion: "v1", kind: "ConfigMap", name: this.#name, uid, controller: true }];
  }

  /** A copy of an object, owned by the namespace's anchor. */
  own<T extends KubernetesObject>(namespace: string, object: T): T {
    return { ...object, metadata: { ...object.metadata, ownerReferences: this.ownersIn(namespace) } };
  }
}
