import type { V1Pod } from "@kubernetes/client-node";
import { BackgroundActions } from "../../../shared/runtime/background-actions.ts";
import { messageOf } from "../../../shared/runtime/errors.ts";
import { hasStatus } from "../../../shared/kube/client.ts";
import { paths } from "../../../shared/kube/paths.ts";
import type { FillerKind } from "../../../shared/protocol/messages.ts";
import { type Room, shortOf, total } from "../../../shared/pods/room.ts";
import { SECOND } from "../../../shared/runtime/time.ts";
import { newId } from "../../model/berth.ts";
import type { Book, Scout } from "../../state/berths.ts";
import { fencePod, usherPod } from "../../decide/clearing-pods.ts";
import type { Shape } from "../launch/dry-run.ts";
import type { PoolRuntime } from "../intake/intake.ts";
import type { ScoutKeeper } from "./scouts.ts";
import type { Term } from "../../term.ts";
import { hasSlotForFence, type Lot, whatGivesWay } from "../../decide/clearing.ts";

/** Long enough for the runner pods to be scheduled, and for a node's next berths to share the fence. */
const LINGER = 5 * SECOND;
/** Scouts return for long enough that an autoscaler sees them. */
const STAND_DOWN = { lasts: 10 * SECOND, every: 40 * SECOND };

/** Berths that have been placed on a node's reclaimable room. */
export interface Need extends Lot {
  kinds: FillerKind[];
  berths: { pool: PoolRuntime; shape: Shape }[];
}

/** A fence or an usher that we have asked for. */
interface Aide {
  name: string;
  state: "asked" | "made" | "seen" | "refused";
}

interface Clearing {
  neededAt: number;
  /** What the fence keeps out, by its JSON. */
  kinds: Map<string, FillerKind>;
  fence?: Aide;
  usher?: Aide;
  /** The room that the usher requests. */
  ushered: Room;
}

/**
 * Turns reclaimable room into free room. A runner pod must not do that by preempting: at its priority the scheduler
 * would take any neighbour that has just come. So a fence goes up, an usher displaces the fillers, and we delete
 * scouts and ushers ourselves.
 */
export class Clearer {
  readonly #term: Term;
  readonly #book: Book;
  readonly #scouts: ScoutKeeper;
  readonly #actions: BackgroundActions;
  readonly #clearings = new Map<string, Clearing>();
  #stoodDownAt = Number.NEGATIVE_INFINITY;

  constructor(term: Term, book: Book, scouts: ScoutKeeper) {
    this.#term = term;
    this.#book = book;
    this.#scouts = scouts;
    this.#actions = new BackgroundActions(term.log, term.signal);
  }

  /** Where no fence can stand, only the absence of all scouts keeps them out of cleared room. */
  scoutsStandDown(now: number): boolean {
    return now - this.#stoodDownAt < STAND_DOWN.lasts;
  }

  pass(needs: ReadonlyMap<string, Need>, now: number): void {
    for (const [node, clearing] of this.#clearings) {
      if (needs.has(node)) continue;
      clearing.usher = undefined;
      if (now - clearing.neededAt > LINGER) this.#clearings.delete(node);
    }
    if (needs.size > 0) {
      const landed = this.#book.scouts.values().filter(({ pod, leaving }) => pod?.bound && !leaving);
      const byNode = Map.groupBy(landed, ({ pod }) => pod?.node);
      for (const [node, need] of needs) this.#clear(node, need, byNode.get(node) ?? [], now);
    }
    this.#sweep();
  }

  #clear(node: string, need: Need, scouts: Scout[], now: number): void {
    const { names } = this.#term;
    const [{ pool, shape }] = need.berths as [Need["berths"][number]];
    const clearing: Clearing = this.#clearings.get(node) ?? { neededAt: now, kinds: new Map(), ushered: {} };
    this.#clearings.set(node, clearing);
    clearing.neededAt = now;
    const known = clearing.kinds.size;
    for (const kind of need.kinds) clearing.kinds.set(JSON.stringify(kind), kind);
    clearing.fence = clearing.kinds.size > known ? undefined : this.#follow(clearing.fence);
    clearing.usher = this.#follow(clearing.usher);
    if (!clearing.fence && hasSlotForFence(shape.room, need)) {
      const kinds = [...clearing.kinds.values()];
      clearing.fence = this.#create("fence", node, (name) => fencePod(shape.scout, names, name, node, kinds));
    }
    if (clearing.fence?.state === "asked") return;

    const wanted = total(need.berths.map((berth) => berth.shape.room));
    const leavers = whatGivesWay(wanted, need, scouts);
    const isFenced = clearing.fence !== undefined && clearing.fence.state !== "refused";
    if (clearing.usher?.state === "refused" || (!isFenced && leavers === "fillers")) {
      clearing.usher = undefined;
      pool.refusedBy(node, now, now, SECOND);
    } else if (!isFenced) {
      if (now - this.#stoodDownAt > STAND_DOWN.every) this.#stoodDownAt = now;
    } else if (leavers !== "fillers") {
      clearing.usher = undefined;
      for (const scout of leavers) this.#scouts.remove(scout);
    } else if (!clearing.usher || shortOf(wanted, clearing.ushered)) {
      const shapes = need.berths.map((berth) => berth.shape.scout);
      clearing.usher = this.#create("usher", node, (name) => usherPod(shapes, names, name, node));
      clearing.ushered = wanted;
    }
  }

  /** Takes in what the watch says of a pod. Returns nothing if it has gone. */
  #follow(aide: Aide | undefined): Aide | undefined {
    if (!aide || aide.state === "refused") return aide;
    const pod = this.#book.aides.get(aide.name);
    if (!pod) return aide.state === "seen" ? undefined : aide;
    aide.state = pod.exit || pod.trouble?.kind === "unschedulable" ? "refused" : "seen";
    return aide;
  }

  #create(role: string, node: string, build: (name: string) => V1Pod): Aide {
    const { kube, release, log } = this.#term;
    const aide: Aide = { name: newId(role), state: "asked" };
    void kube
      .create(paths.pods(release.jobNamespace), build(aide.name))
      .then(
        () => {
          if (aide.state === "asked") aide.state = "made";
        },
        (error: unknown) => {
          // After any other error, a pod that counts as seen and is not there is made again.
          aide.state = hasStatus(error, 400, 403, 422) ? "refused" : "seen";
          if (aide.state === "refused") log.warn({ node }, `the cluster refuses the ${role} pod: ${messageOf(error)}`);
        },
      )
      .then(() => aide.state !== "seen" && this.#term.wake());
    return aide;
  }

  /** Removes each fence and usher that no clearing names, those of an earlier leader too. */
  #sweep(): void {
    const { kube, release } = this.#term;
    for (const { name, node = "" } of this.#book.aides.values()) {
      const { fence, usher } = this.#clearings.get(node) ?? {};
      if (name === fence?.name || name === usher?.name) continue;
      this.#actions.run(`remove ${name}`, () => kube.remove(paths.pods(release.jobNamespace, name), 0));
    }
  }
}
