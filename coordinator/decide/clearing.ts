import { minus, plus, type Room, shortOf } from "../../shared/pods/room.ts";

/** A node's room, less what has been leased. `fillers` is the part of `reclaimable` that is not ours to remove. */
export interface Lot {
  free: Room;
  reclaimable: Room;
  fillers: Room;
}

/**
 * The placeholders that must leave so that `need` fits, or "fillers" if all of them would not be enough. It reckons
 * with the room that is not theirs, so the answer stays the same while the agent has yet to see them come or go.
 */
export function whatGivesWay<T extends { room?: Room }>(need: Room, lot: Lot, placeholders: T[]): T[] | "fillers" {
  const ours = minus(plus(lot.free, lot.reclaimable), lot.fillers);
  if (shortOf(need, ours)) return "fillers";
  let spare = minus(ours, need);
  return placeholders.filter(({ room = {} }) => {
    if (shortOf(room, spare)) return true;
    spare = minus(spare, room);
    return false;
  });
}

/** A fence takes a pod slot before anything has left, and keeps it beside the berth. */
export function hasSlotForFence(berth: Room, { free, reclaimable }: Lot): boolean {
  return !shortOf({ pods: 1 }, free) && !shortOf({ pods: 1 + (berth.pods ?? 0) }, free, reclaimable);
}
