import { SECOND } from "../../shared/runtime/time.ts";
import type { Berth } from "../model/berth.ts";
import type { Claim, Outcome } from "./place.ts";
import { type Demand, demandOf } from "./demand.ts";
import type { PoolRuntime } from "../control/intake/intake.ts";
import { type Hold, holdScouts } from "./scouts.ts";
import type { ByPhase } from "./berth-index.ts";

/** How long a pool's jobs wait before a node is kept for them. */
const STARVING_AFTER = 20 * SECOND;

/** One pool's part in a pass, and what the next pass needs to remember of it. */
export interface Supply {
  demand: Demand;
  /** Unset while the pool cannot make berths. */
  claim?: Claim;
  placement?: Outcome;
  /** Placed berths whose room is still being cleared. */
  clearing?: number;
  surplusSince?: number;
  unplacedSince?: number;
  scouts?: Hold;
}

/** After two failed rounds a pool sends one berth at a time, until one works. */
function allowance({ backoff }: PoolRuntime, berths: ByPhase, now: number): number {
  if (!backoff) return Number.POSITIVE_INFINITY;
  if (now < backoff.until) return 0;
  if (backoff.rounds < 2) return Number.POSITIVE_INFINITY;
  return [...berths.starting, ...berths.idle].some(({ madeAt }) => backoff.isDisprovedBy(madeAt)) ? 0 : 1;
}

/** What a pool wants. */
export function assess(pool: PoolRuntime, berths: ByPhase, before: Supply | undefined, now: number): Supply {
  const { config, statistics, shape } = pool;
  const counts = {
    busy: berths.busy.length,
    ready: berths.starting.length + berths.idle.length,
    leaving: berths.leaving.length,
  };
  const demand = demandOf({
    ...counts,
    assigned: statistics?.totalAssignedJobs ?? 0,
    running: statistics?.totalRunningJobs ?? 0,
    minRunners: pool.warmth(now).minRunners,
    maxRunners: config.maxRunners,
  });
  const supply = { ...before, demand, claim: undefined, placement: undefined };
  supply.surplusSince = statistics && demand.surplus > 0 ? (before?.surplusSince ?? now) : undefined;
  if (!shape || !statistics) return supply;
  const allowed = allowance(pool, berths, now);
  const jobs = Math.min(demand.forJobs, allowed);
  const warm = Math.min(demand.forWarmth, allowed - jobs);
  const held = counts.busy + counts.ready;
  const offer = config.intake === "fit" ? Math.max(0, Math.min(allowed, config.maxRunners - held) - jobs - warm) : 0;
  const claim: Claim = {
    key: pool.key,
    room: shape.room,
    constraints: shape.constraints,
    avoid: new Set([...pool.nodeBackoffs].filter(([, { until }]) => now < until).map(([node]) => node)),
    weight: config.weight,
    held,
    wants: { jobs, warm, offer },
    starving: now - (before?.unplacedSince ?? now) > STARVING_AFTER,
    reserved: before?.placement?.reserved,
  };
  return { ...supply, claim };
}

/** Takes in the placement. `settled` is false while agents are still connecting to a new leader. */
export function conclude(
  pool: PoolRuntime,
  supply: Supply,
  placement: Outcome | undefined,
  settled: boolean,
  now: number,
): Supply {
  const { jobs = 0, warm = 0 } = placement?.unplaced ?? {};
  const { intake, maxRunners } = pool.config;
  const unplaced = settled ? warm + (intake === "elastic" ? jobs : 0) : 0;
  const placed = placement?.nodes.length ?? 0;
  const scouts = holdScouts(supply.scouts, unplaced, placed, now);
  const most = supply.claim ? Math.max(0, maxRunners - supply.claim.held - placed) : 0;
  return {
    ...supply,
    placement,
    unplacedSince: jobs > 0 ? (supply.unplacedSince ?? now) : undefined,
    scouts: { ...scouts, count: Math.min(scouts.count, most) },
  };
}

/** The total of assigned jobs that we ask GitHub for. */
export function capacityOf({ config }: PoolRuntime, { demand, claim, placement }: Supply): number {
  if (config.maxRunners === 0) return 0;
  if (config.intake === "elastic") return config.maxRunners + demand.ghosts;
  if (!claim || !placement) return 0;
  const offered = claim.wants.offer - placement.unplaced.offer;
  return claim.held + placement.nodes.length + placement.paced + offered + demand.ghosts;
}

/**
 * The berths to retire. Those that are still starting outlast a dip in demand, unless they are past `maxRunners`. Of
 * idle ones, those with the least company go first, so that their nodes can be removed.
 */
export function surplusOf(
  berths: ByPhase,
  supply: Supply,
  idleMs: number,
  company: (node: string) => number,
  now: number,
): Berth[] {
  const { surplus, overLimit } = supply.demand;
  const due = supply.surplusSince !== undefined && now - supply.surplusSince >= idleMs;
  const starting = berths.starting.toSorted((a, b) => b.madeAt - a.madeAt).slice(0, overLimit);
  const count = due ? surplus - berths.starting.length : overLimit - starting.length;
  if (count <= 0) return starting;
  const rested = berths.idle.filter(({ stageAt }) => overLimit > 0 || now - stageAt >= idleMs);
  return [...starting, ...rested.sort((a, b) => company(a.node) - company(b.node)).slice(0, count)];
}
