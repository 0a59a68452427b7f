import { hasStatus, tolerate } from "../../shared/kube/client.ts";
import { paths } from "../../shared/kube/paths.ts";
import type { Lease, LeaseAnswer } from "../../shared/messages.ts";
import { type Room, toRoom } from "../../shared/room.ts";
import { SECOND } from "../../shared/time.ts";
import type { AgentContext } from "../context.ts";
import { admission, type Vacancy, vacancyOf } from "../node/vacancy.ts";
import { pin } from "./pin.ts";

/** How long a pod that we have asked for is counted without showing in our watch. */
const UNSEEN = 30 * SECOND;

/** Turns leases into runner pods, one decision at a time, against the freshest view of the node. */
export class Admissions {
  readonly #context: AgentContext;
  readonly #unseen = new Map<string, { room: Room; until: number }>();

  constructor(context: AgentContext) {
    this.#context = context;
    context.view.on("change", () => {
      for (const id of this.#unseen.keys()) if (context.view.pods.has(id)) this.#unseen.delete(id);
    });
  }

  /** The node's room, and the leases that it counts though their pods have not shown yet. */
  vacancy(): Vacancy & { allocatable: Room; unseen: string[] } {
    const { view } = this.#context;
    for (const [id, { until }] of this.#unseen) if (Date.now() > until) this.#unseen.delete(id);
    const allocatable = toRoom(view.node?.status?.allocatable);
    const unseen = [...this.#unseen.values()].map(({ room }) => ({ room, yields: false }));
    return {
      ...vacancyOf(allocatable, [...view.tenants.values(), ...unseen]),
      allocatable,
      unseen: [...this.#unseen.keys()],
    };
  }

  async admit({ id, room, pod }: Lease, closed: string | undefined): Promise<LeaseAnswer> {
    const { kube, release, names, nodeName, log } = this.#context;
    if (closed) return { accepted: false, cause: "node", message: `the node ${closed}` };
    const verdict = admission(room, this.vacancy());
    if (typeof verdict === "object")
      return { accepted: false, cause: "node", message: `the node is short of ${verdict.short}` };
    this.#unseen.set(id, { room, until: Date.now() + UNSEEN });
    const pinned = pin(pod, id, nodeName, verdict === "takeover" ? names.takeoverClass : undefined);
    try {
      await kube.create(paths.pods(release.jobNamespace), pinned).catch(tolerate(409));
    } catch (error) {
      if (!hasStatus(error, 400, 403, 404, 422, 429, 500)) throw error;
      this.#unseen.delete(id);
      return { accepted: false, cause: "pod", message: error.message };
    }
    log.debug({ berth: id, takeover: verdict === "takeover" }, "runner pod created");
    return { accepted: true };
  }
}
