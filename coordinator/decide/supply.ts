import { SECOND } from "../../shared/runtime/time.ts";
import { isNewRound, isPaused } from "../model/backoff.ts";
import type { Berth } from "../model/berth.ts";
import { type PoolState, shapeOf } from "../model/pool/pool.ts";
import type { BerthIndex, ByPhase } from "./berth-index.ts";
import { type Demand, demandOf } from "./demand.ts";
import { type OpenNode, type Placement, type PoolRequest, place } from "./place.ts";
import { holdScouts, type ScoutHold } from "./scouts.ts";

/** How long a pool's jobs fit nowhere before a node is reserved for them. */
const STARVING_AFTER = 20 * SECOND;

/** How one pass meets one pool's demand. The next pass reads it too, to know how long things have lasted. */
export interface Supply {
  demand: Demand;
  /** Both are unset while the pool cannot make berths. */
  request: PoolRequest | undefined;
  placement: Placement | undefined;
  /** The berths that nothing needs, to be retired. */
  surplus: Berth[];
  /** How many assigned jobs to ask GitHub for. */
  capacity: number;
  /** The scouts that stand for berths that fit nowhere. */
  scouts: ScoutHold;
  surplusSince: number | undefined;
  unplacedSince: number | undefined;
}

export interface SupplyInput {
  pools: readonly PoolState[];
  index: BerthIndex;
  openNodes: readonly OpenNode[];
  /** The supplies of the last pass, by pool key. */
  before: ReadonlyMap<string, Supply>;
  /** How long a surplus must last before idle runners are retired. */
  idleMs: number;
  /** False while agents are still connecting to a new leader, when a lack of room cannot be believed. */
  agentsConnected: boolean;
  turn: number;
  now: number;
}

/** Decides for each pool, by key, which berths to launch and retire, and what to ask of GitHub and the autoscalers. */
export function planSupply(input: SupplyInput): Map<string, Supply> {
  const { pools, index, openNodes, before, turn, now } = input;
  const asking = pools.map((pool) => {
    const berths = index.ofPool(pool.key);
    const demand = demandOfPool(pool, berths);
    return { pool, demand, request: requestOf(pool, berths, demand, before.get(pool.key), now) };
  });
  const requests = asking.flatMap(({ request }) => request ?? []);
  const placements = place(openNodes, requests, turn);

  const supplies = new Map<string, Supply>();
  for (const { pool, demand, request } of asking) {
    const earlier = before.get(pool.key);
    const placement = placements.get(pool.key);
    const hasSurplus = pool.session.statistics !== undefined && demand.surplus > 0;
    const surplusSince = hasSurplus ? (earlier?.surplusSince ?? now) : undefined;
    supplies.set(pool.key, {
      demand,
      request,
      placement,
      surplus: surplusOf(index.ofPool(pool.key), demand, surplusSince, input),
      capacity: capacityOf(pool, demand, request, placement),
      scouts: scoutsFor(pool, request, placement, input),
      surplusSince,
      unplacedSince: placement?.unplaced.jobs ? (earlier?.unplacedSince ?? now) : undefined,
    });
  }
  return supplies;
}

function demandOfPool({ config, session, warmth }: PoolState, berths: ByPhase): Demand {
  return demandOf({
    assigned: session.statistics?.totalAssignedJobs ?? 0,
    running: session.statistics?.totalRunningJobs ?? 0,
    busy: berths.busy.length,
    ready: berths.starting.length + berths.idle.length,
    leaving: berths.leaving.length,
    minRunners: warmth.minRunners,
    maxRunners: config.maxRunners,
  });
}

/** How many berths a pool may launch now. After two failed rounds it tries one at a time, until one works. */
function launchLimit({ starts }: PoolState, berths: ByPhase, now: number): number {
  const backoff = starts.failing?.backoff;
  if (isPaused(backoff, now)) return 0;
  if (!backoff || backoff.rounds < 2) return Number.POSITIVE_INFINITY;
  const isTrying = [...berths.starting, ...berths.idle].some(({ createdAt }) => isNewRound(backoff, createdAt));
  return isTrying ? 0 : 1;
}

function requestOf(
  pool: PoolState,
  berths: ByPhase,
  demand: Demand,
  before: Supply | undefined,
  now: number,
): PoolRequest | undefined {
  const { config } = pool;
  const shape = shapeOf(pool);
  if (!shape || !pool.session.statistics) return undefined;
  const held = berths.busy.length + berths.starting.length + berths.idle.length;
  const limit = launchLimit(pool, berths, now);
  const jobs = Math.min(demand.forJobs, limit);
  const warm = Math.min(demand.forWarmth, limit - jobs);
  const spare = Math.min(limit, config.maxRunners - held) - jobs - warm;
  const offer = config.intake === "fit" ? Math.max(0, spare) : 0;
  const avoid = new Set<string>();
  for (const [node, backoff] of pool.starts.nodeBackoffs) {
    if (isPaused(backoff, now)) avoid.add(node);
  }
  return {
    key: pool.key,
    room: shape.room,
    constraints: shape.constraints,
    avoid,
    weight: config.weight,
    held,
    wants: { jobs, warm, offer },
    starving: now - (before?.unplacedSince ?? now) > STARVING_AFTER,
    reserved: before?.placement?.reserved,
  };
}

function scoutsFor(
  { key, config }: PoolState,
  request: PoolRequest | undefined,
  placement: Placement | undefined,
  { before, agentsConnected, now }: SupplyInput,
): ScoutHold {
  const { jobs = 0, warm = 0 } = placement?.unplaced ?? {};
  // A pool with `intake: fit` takes only the jobs that it has room for, so its jobs add no nodes.
  const unplaced = config.intake === "elastic" ? jobs + warm : warm;
  const placed = placement?.nodes.length ?? 0;
  const hold = holdScouts(before.get(key)?.scouts, agentsConnected ? unplaced : 0, placed, now);
  const most = request ? Math.max(0, config.maxRunners - request.held - placed) : 0;
  return { ...hold, count: Math.min(hold.count, most) };
}

function capacityOf(
  { config }: PoolState,
  demand: Demand,
  request: PoolRequest | undefined,
  placement: Placement | undefined,
): number {
  if (config.maxRunners === 0) return 0;
  if (config.intake === "elastic") return config.maxRunners + demand.orphanedJobs;
  if (!request || !placement) return 0;
  const offered = request.wants.offer - placement.unplaced.offer;
  return request.held + placement.nodes.length + placement.paced + offered + demand.orphanedJobs;
}

/**
 * Berths past `maxRunners` go at once, the newest starting ones first. Other starting berths outlast a dip in demand,
 * and idle ones go once the surplus has lasted. Those on the least used nodes go first, so that nodes can be removed.
 */
function surplusOf(
  berths: ByPhase,
  { surplus, overLimit }: Demand,
  surplusSince: number | undefined,
  { index, idleMs, now }: SupplyInput,
): Berth[] {
  const starting = berths.starting.toSorted((a, b) => b.createdAt - a.createdAt).slice(0, overLimit);
  const hasLasted = surplusSince !== undefined && now - surplusSince >= idleMs;
  const idleToRetire = hasLasted ? surplus - berths.starting.length : overLimit - starting.length;
  if (idleToRetire <= 0) return starting;

  const idle = berths.idle.filter(({ since }) => overLimit > 0 || now - since >= idleMs);
  idle.sort((a, b) => byUse(index.onNode(a.node), index.onNode(b.node)));
  return [...starting, ...idle.slice(0, idleToRetire)];
}

const byUse = (a: ByPhase, b: ByPhase) => a.busy.length - b.busy.length || a.idle.length - b.idle.length;
