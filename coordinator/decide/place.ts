import { minus, plus, type Room, shortOf, total } from "../../shared/pods/room.ts";
import { type Constraints, mismatch, type NodeTraits } from "./match.ts";

/** A node that is open for berths. */
export interface Site extends NodeTraits {
  allocatable: Room;
  free: Room;
  reclaimable: Room;
  /** Held by our berths that will end by themselves. Few passes need it. */
  passing(): Room;
  /** How many more runner pods may start there now. */
  starts: number;
  /** Under heavy load, or being emptied: used only when no other node has room. */
  lastResort: boolean;
}

export interface Claim {
  key: string;
  room: Room;
  constraints: Constraints;
  /** Nodes that have just refused this pool. */
  avoid: ReadonlySet<string>;
  weight: number;
  /** Berths that the pool has already. */
  held: number;
  /** New berths for jobs that wait, for warm runners, and to promise to GitHub. They are served in that order. */
  wants: Record<Purpose, number>;
  /** It has waited long enough to keep smaller berths off a node until one of its own fits there. */
  starving: boolean;
  /** The node that the last pass kept for it. It changes only for one that is closer to fitting. */
  reserved?: string;
}

const PURPOSES = ["jobs", "warm", "offer"] as const;
export type Purpose = (typeof PURPOSES)[number];

export interface Outcome {
  /** A node for each berth to start now. */
  nodes: string[];
  /** Berths that have room, and wait only for earlier starts on that node. */
  paced: number;
  /** Berths that fit nowhere. */
  unplaced: Record<Purpose, number>;
  /** The node that is being emptied for this pool. */
  reserved?: string;
}

/** In order of preference. A node only ever loses room during a pass, so each test needs one walk down the nodes. */
const TESTS: ((site: Site, room: Room) => boolean)[] = [
  (site, room) => site.starts > 0 && !site.lastResort && !shortOf(room, site.free),
  (site, room) => site.starts > 0 && !shortOf(room, site.free, site.reclaimable),
  (site, room) => !shortOf(room, site.free, site.reclaimable),
];

/** The largest part of `whole` that `room` takes of any one resource. */
function dominantShare(room: Room, whole: Room): number {
  let share = 0;
  for (const name in room) if (name !== "pods" && whole[name]) share = Math.max(share, (room[name] ?? 0) / whole[name]);
  return share;
}

/** One pool's walk down the nodes. */
class Seeker {
  readonly claim: Claim;
  readonly outcome: Outcome = { nodes: [], paced: 0, unplaced: { jobs: 0, warm: 0, offer: 0 } };
  /** What one berth adds to the pool's weighted share of the cluster. */
  readonly step: number;
  held: number;
  left = 0;
  readonly #sites: Site[];
  readonly #cursors = TESTS.map(() => 0);
  /** For each test, the first node that may pass it. Pools of one size share these, and so their walk past full nodes. */
  readonly #fronts: number[];

  constructor(claim: Claim, sites: Site[], cluster: Room, fronts: number[]) {
    this.#fronts = fronts;
    this.claim = claim;
    this.step = dominantShare(claim.room, cluster) / claim.weight;
    this.held = claim.held;
    this.#sites = sites;
  }

  #suits(site: Site): boolean {
    return !this.claim.avoid.has(site.name) && !mismatch(this.claim.constraints, site);
  }

  next(): Site | undefined {
    for (const [index, test] of TESTS.entries()) {
      const from = Math.max(this.#cursors[index] ?? 0, this.#fronts[index] ?? 0);
      for (let at = from; at < this.#sites.length; this.#cursors[index] = ++at) {
        const site = this.#sites[at] as Site;
        if (!test(site, this.claim.room)) {
          if (this.#fronts[index] === at) this.#fronts[index] = at + 1;
        } else if (this.#suits(site)) return site;
      }
    }
    return undefined;
  }

  /** The node that comes closest to fitting the berth, among those where it will fit once our berths have ended. */
  closest(): Site | undefined {
    const { room } = this.claim;
    let best: { site: Site; lack: number } | undefined;
    for (const site of this.#sites) {
      const available = plus(site.free, site.reclaimable);
      if (!this.#suits(site) || shortOf(room, available, site.passing())) continue;
      const lack = dominantShare(minus(room, available), room);
      if (!best || lack < best.lack || (lack === best.lack && site.name === this.claim.reserved)) best = { site, lack };
    }
    return best?.site;
  }
}

function take(seeker: Seeker, purpose: Purpose): void {
  const { claim, outcome } = seeker;
  const site = seeker.next();
  if (!site) {
    outcome.unplaced[purpose] = seeker.left;
    seeker.left = 0;
    const reserved = purpose === "jobs" && claim.starving ? seeker.closest() : undefined;
    if (reserved) reserved.free = minus(reserved.free, claim.room);
    outcome.reserved ??= reserved?.name;
    return;
  }
  site.free = minus(site.free, claim.room);
  seeker.left--;
  seeker.held++;
  if (purpose === "offer") return;
  if (site.starts-- > 0) outcome.nodes.push(site.name);
  else outcome.paced++;
}

/**
 * Decides where new berths go. The pool with the least weighted share of the cluster picks next, and takes the fullest
 * node that has room, so that other nodes can be removed. `turn` rotates ties, so the last room is offered by turns.
 */
export function place(open: readonly Site[], claims: readonly Claim[], turn: number): Map<string, Outcome> {
  const emptiness = ({ free, reclaimable, allocatable }: Site) =>
    1 - dominantShare(minus(allocatable, plus(free, reclaimable)), allocatable);
  const sites = open
    .map((site) => ({ ...site, rank: emptiness(site) + Number(site.lastResort) }))
    .sort((a, b) => a.rank - b.rank || (a.name < b.name ? -1 : 1));
  const cluster = total(sites.map(({ allocatable }) => allocatable));
  const fronts = new Map(claims.map(({ room }) => [JSON.stringify(room), TESTS.map(() => 0)]));
  const seekers = claims.map(
    (claim) => new Seeker(claim, sites, cluster, fronts.get(JSON.stringify(claim.room)) ?? []),
  );
  for (const purpose of PURPOSES) {
    let waiting = seekers.filter(({ claim }) => claim.wants[purpose] > 0);
    for (const seeker of waiting) seeker.left = seeker.claim.wants[purpose];
    if (purpose === "offer") {
      // What is left is split evenly: a pool that is busy must not lose its offer to one that has no jobs.
      for (const seeker of waiting) seeker.held = 0;
      waiting.push(...waiting.splice(0, turn % waiting.length));
    } else {
      // On a tie the larger berth goes first, or small ones would always take the room before it.
      waiting.sort((a, b) => b.step - a.step);
    }
    while (waiting.length > 0) {
      const next = waiting.reduce((a, b) => (b.held * b.step < a.held * a.step ? b : a));
      take(next, purpose);
      if (next.left === 0) waiting = waiting.filter((seeker) => seeker !== next);
    }
  }
  return new Map(seekers.map(({ claim, outcome }) => [claim.key, outcome]));
}
