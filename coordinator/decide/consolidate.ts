import { MINUTE } from "../../shared/runtime/time.ts";
import type { BerthIndex } from "./berth-index.ts";
import { type OpenNode, type PoolRequest, place } from "./place.ts";

type MovableBerth = Pick<PoolRequest, "key" | "room" | "constraints" | "avoid">;

/** Our berths on one node. */
export interface Occupancy {
  berths: number;
  /** Those that have been idle for a while, and so could be replaced on another node. */
  movable: MovableBerth[];
}

const MOVABLE_AFTER = MINUTE;
/** Bounds the work of one pass. The next turn tries other nodes. */
const MOST_TRIED = 10;

/** By node, for the nodes that hold any berth. */
export function occupancyOf(
  index: BerthIndex,
  requestOf: (poolKey: string) => MovableBerth | undefined,
  now: number,
): Map<string, Occupancy> {
  const occupancy = new Map<string, Occupancy>();
  for (const [node, { starting, idle, busy }] of index.byNode) {
    const berths = starting.length + idle.length + busy.length;
    if (berths === 0) continue;
    const longIdle = idle.filter(({ since }) => now - since > MOVABLE_AFTER);
    occupancy.set(node, { berths, movable: longIdle.flatMap(({ poolKey }) => requestOf(poolKey) ?? []) });
  }
  return occupancy;
}

function fitOn(nodes: OpenNode[], berths: MovableBerth[]): boolean {
  const byPool = Map.groupBy(berths, ({ key }) => key);
  const requests = [...byPool.values()].map((group) => ({
    ...(group[0] as MovableBerth),
    weight: 1,
    held: 0,
    starving: false,
    wants: { jobs: 0, warm: group.length, offer: 0 },
  }));
  const placements = place(nodes, requests, 0);
  return placements.values().every(({ unplaced }) => unplaced.warm === 0);
}

/**
 * A node that holds only idle runners of ours, all of which fit on nodes that we occupy anyway. Runner pods are pinned,
 * so an autoscaler's simulation finds that they cannot move, and such a node would otherwise stay for good.
 */
export function nodeToEmpty(
  open: readonly OpenNode[],
  occupancy: ReadonlyMap<string, Occupancy>,
  turn: number,
): string | undefined {
  const occupied = open.filter(({ name }) => occupancy.has(name));
  const candidates = occupied
    .map(({ name }) => ({ name, ...(occupancy.get(name) as Occupancy) }))
    .filter(({ berths, movable }) => movable.length === berths)
    .sort((a, b) => a.berths - b.berths);
  const batches = Math.ceil(candidates.length / MOST_TRIED);
  const from = (turn % batches) * MOST_TRIED;
  for (const { name, movable } of candidates.slice(from, from + MOST_TRIED)) {
    const others = occupied.filter((node) => node.name !== name && !node.lastResort);
    if (fitOn(others, movable)) return name;
  }
  return undefined;
}
