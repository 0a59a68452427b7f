// Turning reclaimable room into free room. A runner pod must not do that by preempting: at its priority the scheduler
// would take any neighbour that has just come. So a fence keeps pending scouts and fillers off the node, an usher
// preempts the fillers that are there, and the coordinator deletes scouts and ushers itself.
import type { PodView } from "../../shared/pods/pod-view.ts";
import { minus, plus, type Room, shortOf, total } from "../../shared/pods/room.ts";
import type { FillerKind } from "../../shared/protocol/messages.ts";
import type { Shape } from "../model/shape.ts";

/**
 * A node's room, less what has been launched there. `fillers` is the part of `reclaimable` that is not ours to delete.
 */
export interface NodeRoom {
  free: Room;
  reclaimable: Room;
  fillers: Room;
}

export interface WaitingBerth {
  poolKey: string;
  shape: Shape;
}

/** Berths that have been placed on a node's reclaimable room, and wait for it to be cleared. */
export interface ClearingNeed extends NodeRoom {
  fillerKinds: FillerKind[];
  berths: [WaitingBerth, ...WaitingBerth[]];
}

/** A fence or an usher that we have asked for. */
export interface ClearingPod {
  readonly name: string;
  /**
   * - `requested`: the API server has not answered the create.
   * - `created`: it has, and our watch has not shown the pod yet.
   * - `create-failed`: the create failed in a way that may pass, and is repeated unless the pod shows after all.
   * - `seen`: our watch has shown the pod.
   * - `refused`: the cluster will not admit, schedule or run the pod.
   */
  readonly state: "requested" | "created" | "create-failed" | "seen" | "refused";
}

/** Takes in what our watch shows of a fence or an usher. Returns nothing if it has to be made again. */
export function followClearingPod(pod: ClearingPod, view: PodView | undefined): ClearingPod | undefined {
  if (pod.state === "refused") return pod;
  if (!view) return pod.state === "seen" || pod.state === "create-failed" ? undefined : pod;
  const cannotRun = view.exit !== undefined || view.trouble?.kind === "unschedulable";
  return { name: pod.name, state: cannotRun ? "refused" : "seen" };
}

/** The fence and the usher of one node. */
export interface ClearingPods {
  fence?: ClearingPod;
  usher?: ClearingPod;
  /** The room that the usher requests. */
  usherRoom: Room;
}

export type ClearingStep<Scout> =
  | { action: "wait" }
  | { action: "create-fence" }
  | { action: "create-usher"; room: Room }
  /** The fillers are out of the way, so any usher goes too. */
  | { action: "remove-scouts"; scouts: Scout[] }
  /** No fence can stand, so only the absence of all scouts keeps the cleared room free. */
  | { action: "stand-scouts-down" }
  /** The fillers cannot be made to leave, so the pool tries other nodes. */
  | { action: "give-up" };

/** The next step in clearing one node. `scouts` are those that hold room there. */
export function nextClearingStep<Scout extends { room?: Room }>(
  need: ClearingNeed,
  { fence, usher, usherRoom }: ClearingPods,
  scouts: Scout[],
): ClearingStep<Scout> {
  if (!fence && hasSlotForFence(need.berths[0].shape.room, need)) return { action: "create-fence" };
  if (fence?.state === "requested") return { action: "wait" };
  if (usher?.state === "refused") return { action: "give-up" };

  const room = total(need.berths.map(({ shape }) => shape.room));
  const leavers = whatGivesWay(room, need, scouts);
  const isFenced = fence !== undefined && fence.state !== "refused";
  if (!isFenced) return { action: leavers === "fillers" ? "give-up" : "stand-scouts-down" };
  if (leavers !== "fillers") return { action: "remove-scouts", scouts: leavers };
  return usher && !shortOf(room, usherRoom) ? { action: "wait" } : { action: "create-usher", room };
}

/**
 * The scouts that must leave so that `need` fits, or "fillers" if all of them would not be enough. It starts from the
 * room that would be free without any scout, so the answer does not depend on whether the advert counts them yet.
 */
export function whatGivesWay<Scout extends { room?: Room }>(
  need: Room,
  node: NodeRoom,
  scouts: Scout[],
): Scout[] | "fillers" {
  const withoutScouts = minus(plus(node.free, node.reclaimable), node.fillers);
  if (shortOf(need, withoutScouts)) return "fillers";
  let spare = minus(withoutScouts, need);
  const leavers: Scout[] = [];
  for (const scout of scouts) {
    const { room = {} } = scout;
    if (shortOf(room, spare)) leavers.push(scout);
    else spare = minus(spare, room);
  }
  return leavers;
}

/** A fence needs a pod slot before anything has left the node, and still holds that slot when the berth arrives. */
export function hasSlotForFence(berth: Room, { free, reclaimable }: NodeRoom): boolean {
  return !shortOf({ pods: 1 }, free) && !shortOf({ pods: 1 + (berth.pods ?? 0) }, free, reclaimable);
}
