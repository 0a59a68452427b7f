import type { CoreV1Event, V1ObjectReference, V1OwnerReference } from "@kubernetes/client-node";
import PQueue from "p-queue";
import type { Kube } from "../../shared/kube/client.ts";
import { paths } from "../../shared/kube/paths.ts";
import { messageOf } from "../../shared/runtime/errors.ts";
import type { Logger } from "../../shared/runtime/log.ts";
import { SECOND } from "../../shared/runtime/time.ts";

interface Parts {
  kube: Pick<Kube, "create">;
  log: Logger;
  /** The release's own. */
  namespace: string;
  anchors: { ownersIn(namespace: string): [V1OwnerReference] };
}

const BACKLOG = 200;

/** Sends Kubernetes Events. The log has the same words, so Events past the backlog are dropped. */
export class Events {
  readonly #parts: Parts;
  readonly #queue = new PQueue({ concurrency: 1, intervalCap: 10, interval: SECOND });

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** An Event about the release. It is put on the anchor and owned by it, so that an uninstall removes it. */
  warn(reason: string, message: string): void {
    const { namespace, anchors } = this.#parts;
    const [{ apiVersion, kind, name, uid }] = anchors.ownersIn(namespace);
    const anchor = { apiVersion, kind, name, uid };
    this.#send(reason, message, { ...anchor, namespace }, [anchor]);
  }

  warnOnPod(reason: string, message: string, pod: Pick<V1ObjectReference, "namespace" | "name" | "uid">): void {
    this.#send(reason, message, { apiVersion: "v1", kind: "Pod", ...pod });
  }

  #send(
    reason: string,
    message: string,
    involvedObject: V1ObjectReference,
    ownerReferences?: V1OwnerReference[],
  ): void {
    if (this.#queue.size >= BACKLOG) return;
    const { kube, log } = this.#parts;
    const now = new Date();
    const event: CoreV1Event = {
      metadata: { generateName: `${involvedObject.name}.`, ownerReferences },
      involvedObject,
      type: "Warning",
      reason,
      message: message.slice(0, 1000),
      source: { component: "berth" },
      firstTimestamp: now,
      lastTimestamp: now,
    };
    this.#queue
      .add(() => kube.create(paths.events(involvedObject.namespace ?? ""), event))
      .catch((error: unknown) => log.debug(`cannot send an Event: ${messageOf(error)}`));
  }
}
