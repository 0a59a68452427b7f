import { MINUTE } from "../../shared/runtime/time.ts";
import type { Scout } from "../state/berths.ts";

/** GitHub withdraws a waiting job after about 5 minutes and assigns it again; a node that is on its way must not be lost. */
const OUTLAST_DIP = 5 * MINUTE;
/** For an agent to come to the node on which a scout has landed. */
export const AGENT_DEADLINE = 5 * MINUTE;
const MOST_SCOUTS = 2000;
/** More follow as these appear. A long queue would go on making scouts after the need for them has passed. */
const MOST_UNSEEN = 50;

export interface Hold {
  count: number;
  until: number;
}

/** The number of scouts falls with each berth that is placed, but outlasts a fall in demand. */
export function holdScouts(before: Hold | undefined, unplaced: number, placed: number, now: number): Hold {
  const kept = before && now < before.until ? before.count - placed : 0;
  return kept > unplaced && before
    ? { count: kept, until: before.until }
    : { count: unplaced, until: now + OUTLAST_DIP };
}

export interface ScoutSituation {
  now: number;
  wanted: number;
  revision: string | undefined;
  /** Nodes where berths are arriving: the scouts there stand for those, and leave as their room is cleared. */
  filling: ReadonlySet<string>;
  hasAgent(node: string): boolean;
}

/** How many scouts to make, and which to remove, for one pool. */
export function planScouts(scouts: readonly Scout[], situation: ScoutSituation): { create: number; remove: Scout[] } {
  const { now, revision, filling } = situation;
  const wanted = Math.min(situation.wanted, MOST_SCOUTS);
  const isSpoilt = ({ pod, landedAt = now, revision: own }: Scout) =>
    own !== revision ||
    pod?.exit !== undefined ||
    (now - landedAt > AGENT_DEADLINE && !situation.hasAgent(pod?.node ?? ""));
  const present = scouts.filter(({ leaving, pod }) => !leaving && !pod?.deleting);
  const { sound = [], spoilt = [] } = Object.groupBy(present, (scout) =>
    scout.pod && isSpoilt(scout) ? "spoilt" : "sound",
  );
  const standing = sound.filter(({ pod }) => !filling.has(pod?.node ?? ""));
  // Pending ones go first, the youngest before those for which a node may already be booting.
  const surplus = standing
    .filter(({ pod }) => pod)
    .sort((a, b) => Number(a.pod?.bound) - Number(b.pod?.bound) || b.madeAt - a.madeAt)
    .slice(0, Math.max(0, standing.length - wanted));
  const unseen = sound.filter(({ pod }) => !pod).length;
  return {
    create: Math.max(0, Math.min(wanted - sound.length, MOST_UNSEEN - unseen)),
    remove: [...spoilt, ...surplus],
  };
}
