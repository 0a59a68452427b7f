import type { CoreV1Event, V1ObjectReference } from "@kubernetes/client-node";
import PQueue from "p-queue";
import { messageOf } from "../../shared/runtime/errors.ts";
import { paths } from "../../shared/kube/paths.ts";
import type { Context } from "../../shared/kube/watch.ts";
import { SECOND } from "../../shared/runtime/time.ts";

const BACKLOG = 200;

/** Kubernetes Events, on the release's anchor unless they are about a pod. They are a courtesy: a flood is cut short. */
export class Events {
  readonly #context: Context;
  readonly #anchor: V1ObjectReference;
  readonly #queue = new PQueue({ concurrency: 1, intervalCap: 10, interval: SECOND });

  constructor(context: Context, anchor: V1ObjectReference) {
    this.#context = context;
    this.#anchor = anchor;
  }

  warn(reason: string, message: string, involvedObject = this.#anchor): void {
    if (this.#queue.size >= BACKLOG) return;
    const { kube, log } = this.#context;
    const now = new Date();
    const { apiVersion = "", kind = "", name = "", uid = "" } = this.#anchor;
    const event: CoreV1Event = {
      metadata: {
        generateName: `${involvedObject.name}.`,
        ownerReferences: involvedObject === this.#anchor ? [{ apiVersion, kind, name, uid }] : undefined,
      },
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
