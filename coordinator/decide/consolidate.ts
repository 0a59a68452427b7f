import { type Claim, place, type Site } from "./place.ts";

export interface Occupancy {
  /** All of our berths on the node. */
  berths: number;
  /** The pool of each berth that has been idle for a while. */
  resting: Pick<Claim, "key" | "room" | "constraints" | "avoid">[];
}

/** Bounds the work of one pass; the next pass looks further. */
const MOST_TRIED = 10;

/**
 * A node that holds only idle runners of ours, all of which fit on nodes that we occupy anyway. Pinned pods fail the
 * autoscalers' move simulation, so such a node would otherwise stay for good.
 */
export function nodeToEmpty(
  sites: readonly Site[],
  occupancy: ReadonlyMap<string, Occupancy>,
  turn: number,
): string | undefined {
  const occupied = sites.filter(({ name }) => occupancy.has(name));
  const candidates = occupied
    .map(({ name }) => ({ name, ...(occupancy.get(name) as Occupancy) }))
    .filter(({ berths, resting }) => resting.length === berths)
    .sort((a, b) => a.berths - b.berths);
  const from = (turn % Math.ceil(candidates.length / MOST_TRIED)) * MOST_TRIED;
  return candidates.slice(from, from + MOST_TRIED).find(({ name, resting }) => {
    const claims = [...Map.groupBy(resting, ({ key }) => key).values()].map((group) => ({
      ...(group[0] as Occupancy["resting"][number]),
      weight: 1,
      held: 0,
      starving: false,
      wants: { jobs: 0, warm: group.length, offer: 0 },
    }));
    const others = occupied.filter((site) => site.name !== name && !site.lastResort);
    return [...place(others, claims, 0).values()].every(({ unplaced }) => unplaced.warm === 0);
  })?.name;
}
