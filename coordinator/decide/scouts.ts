import { MINUTE, SECOND } from "../../shared/runtime/time.ts";
import type { Scout } from "../model/scout.ts";

/**
 * GitHub withdraws a waiting job after about 5 minutes and then assigns it again. Scouts outlast that dip in demand, or
 * the autoscaler would give up a node that is on its way.
 */
const OUTLAST_DIP = 5 * MINUTE;
/** For an agent to come to the node on which a scout has landed. */
export const AGENT_DEADLINE = 5 * MINUTE;
/** For a scout that the API server has accepted to show in our watch. */
const SEEN_DEADLINE = 2 * MINUTE;
const MOST_SCOUTS = 2000;
/** Scouts are made in batches of this size. A long queue of creates would go on after the need for them has passed. */
const MOST_UNSEEN = 50;

/** How many scouts a pool keeps, and until when it keeps them without demand. */
export interface ScoutHold {
  count: number;
  until: number;
}

/** The number of scouts falls with each berth that is placed, but outlasts a fall in demand. */
export function holdScouts(before: ScoutHold | undefined, unplaced: number, placed: number, now: number): ScoutHold {
  if (before && now < before.until && before.count - placed > unplaced) {
    return { count: before.count - placed, until: before.until };
  }
  return { count: unplaced, until: now + OUTLAST_DIP };
}

/**
 * Why all scouts are removed for a while.
 * - `quota-full`: scouts count against a quota too, and would keep out the berths that they stand for.
 * - `no-fence`: a node has to be cleared and cannot take a fence, so any pending scout would take the cleared room.
 */
export type StandDownCause = "quota-full" | "no-fence";

const STAND_DOWN: Record<StandDownCause, number> = { "quota-full": MINUTE, "no-fence": 10 * SECOND };
/** Between two stand-downs for want of a fence, scouts return for long enough that an autoscaler sees them. */
const RETURN = 30 * SECOND;

/** When the stand-down ends, given when the present or last one ends. */
export function standDownUntil(until: number, cause: StandDownCause, now: number): number {
  if (cause === "no-fence" && now - until <= RETURN) return until;
  return now + STAND_DOWN[cause];
}

export interface ScoutSituation {
  now: number;
  wanted: number;
  /** Unset for a pool that is gone or cannot run. */
  revision: string | undefined;
  /** Nodes where berths are arriving. The scouts there stand for those berths, and the clearer removes them. */
  filling: ReadonlySet<string>;
  hasAgent(node: string): boolean;
}

export interface ScoutPlan {
  create: number;
  remove: Scout[];
  /** Scouts whose pods never showed. */
  forget: Scout[];
}

function isUseless({ pod, revision, landedAt }: Scout, situation: ScoutSituation): boolean {
  if (!pod) return false;
  if (revision !== situation.revision || pod.exit) return true;
  return landedAt !== undefined && situation.now - landedAt > AGENT_DEADLINE && !situation.hasAgent(pod.node ?? "");
}

/**
 * Pending scouts go before those that hold room. Of those the youngest goes first: a node may be booting for the rest.
 */
function byRemovalOrder(a: Scout, b: Scout): number {
  return Number(a.pod?.bound) - Number(b.pod?.bound) || b.requestedAt - a.requestedAt;
}

/** How many scouts to make, and which to remove, for one pool. */
export function planScouts(scouts: readonly Scout[], situation: ScoutSituation): ScoutPlan {
  const { now, filling } = situation;
  const wanted = Math.min(situation.wanted, MOST_SCOUTS);
  const staying = scouts.filter(({ leaving, pod }) => !leaving && !pod?.deleting);
  const { useful = [], useless = [] } = Object.groupBy(staying, (scout) =>
    isUseless(scout, situation) ? "useless" : "useful",
  );
  const unseen = useful.filter(({ pod }) => !pod);
  const removable = useful.filter(({ pod }) => pod && !filling.has(pod.node ?? ""));
  const surplus = Math.max(0, unseen.length + removable.length - wanted);
  return {
    create: Math.max(0, Math.min(wanted - useful.length, MOST_UNSEEN - unseen.length)),
    remove: [...useless, ...removable.sort(byRemovalOrder).slice(0, surplus)],
    forget: unseen.filter(({ createdAt = now }) => now - createdAt > SEEN_DEADLINE),
  };
}
