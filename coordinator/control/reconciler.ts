import type { Values } from "../../shared/config/schema.ts";
import { minus, shortOf } from "../../shared/pods/room.ts";
import { MINUTE, SECOND } from "../../shared/runtime/time.ts";
import { phaseOf } from "../model/berth.ts";
import type { Book } from "../state/berths.ts";
import type { Keeper } from "./finish/finisher.ts";
import { verdictOn } from "../decide/verdict.ts";
import { Clearer, type Need } from "./room/clearer.ts";
import type { Fleet } from "../state/nodes.ts";
import { nodeToEmpty, type Occupancy } from "../decide/consolidate.ts";
import { place, type Site } from "../decide/place.ts";
import type { Pools } from "../state/pools.ts";
import type { PoolRuntime } from "./intake/intake.ts";
import type { ScoutKeeper } from "./room/scouts.ts";
import type { Term } from "../term.ts";
import { Census, noBerths, roomOf, sitesOf } from "../decide/berth-index.ts";
import { assess, capacityOf, conclude, type Supply, surplusOf } from "../decide/supply.ts";

/** What a leader knows. */
export interface World {
  fleet: Fleet;
  book: Book;
  pools: Pools;
}

/** The time that agents get to find a new leader, before a lack of room is believed. */
const SETTLE = 5 * SECOND;
/** An outdated runner is refused only after it has begun to listen, so an idle one proves its pool only later. */
const PROVEN_IDLE = 5 * SECOND;
const TURN = 5 * SECOND;
const RESTING_AFTER = MINUTE;
const EMPTYING = 15 * MINUTE;

/** One pass: judge each berth, then each pool's needs, then place. It decides through pure functions, and acts through the keepers. */
export class Reconciler {
  census = new Census();
  sites: Site[] = [];
  supplies = new Map<string, Supply>();
  readonly #term: Term;
  readonly #world: World;
  readonly #keeper: Keeper;
  readonly #scouts: ScoutKeeper;
  readonly #clearer: Clearer;
  readonly #startedAt: number;
  #needs = new Map<string, Need>();
  #lastTurn = 0;

  constructor(term: Term, world: World, keeper: Keeper, scouts: ScoutKeeper) {
    this.#term = term;
    this.#world = world;
    this.#keeper = keeper;
    this.#scouts = scouts;
    this.#clearer = new Clearer(term, world.book, scouts);
    this.#startedAt = term.clock();
  }

  pass(): void {
    const { pools, fleet } = this.#world;
    const now = this.#term.clock();
    pools.sync();
    this.#judgeBerths(now);
    if (!pools.values) return;
    const settled = now - this.#startedAt > SETTLE;
    const turn = Math.floor(now / TURN);
    this.sites = sitesOf(fleet, this.census, pools.values.jobs.startsPerNode, now);
    this.#supply(pools.values, settled, turn, now);
    this.#clearer.pass(this.#needs, now);
    if (settled) this.#keepScouts(now);
    if (settled && turn !== this.#lastTurn) this.#consolidate(turn, now);
    this.#lastTurn = turn;
  }

  #judgeBerths(now: number): void {
    const { pools, fleet, book } = this.#world;
    this.census = new Census();
    for (const berth of book.berths.values()) {
      const [node, pool] = [fleet.nodes.get(berth.node), pools.active.get(berth.set)];
      berth.lost = fleet.isLost(berth.node, now) || (berth.lost && berth.settled);
      const phase = phaseOf(berth);
      if (phase === "busy" || (phase === "idle" && now - berth.stageAt > PROVEN_IDLE))
        pool?.proven(berth.madeAt, berth.node);
      const verdict = verdictOn(berth, {
        now,
        phase,
        closure: node?.closure,
        agentAwayMs: fleet.agents.has(berth.node) ? 0 : now - (node?.agentSeenAt ?? 0) + 1,
        poolRemoved: !pool && pools.values !== undefined,
        revision: pool?.shape?.revision,
      });
      this.#keeper.carryOut(berth, verdict, now);
      this.census.add(berth, verdict.action === "keep" ? phase : phaseOf(berth));
    }
  }

  #supply(values: Values, settled: boolean, turn: number, now: number): void {
    const { pools } = this.#world;
    const wanting = [...pools.active.values()].map((pool) => {
      const berths = this.census.bySet.get(pool.key) ?? noBerths();
      return { pool, berths, supply: assess(pool, berths, this.supplies.get(pool.key), now) };
    });
    const placements = place(
      this.sites,
      wanting.flatMap(({ supply }) => supply.claim ?? []),
      turn,
    );
    const company = (node: string) => {
      const { busy, idle } = this.census.byNode.get(node) ?? noBerths();
      return 1000 * busy.length + idle.length;
    };
    this.supplies = new Map();
    this.#needs = new Map();
    for (const { pool, berths, supply: assessed } of wanting) {
      const supply = conclude(pool, assessed, placements.get(pool.key), settled, now);
      this.supplies.set(pool.key, supply);
      supply.clearing = (supply.placement?.nodes ?? []).filter((node) => !this.#start(pool, node)).length;
      for (const berth of surplusOf(berths, supply, values.jobs.idleSeconds * SECOND, company, now)) {
        this.#keeper.retire(berth, "nothing needs it", now);
      }
      pool.capacity = capacityOf(pool, supply);
      pool.tick(now);
    }
  }

  /** Leases a berth where the room is free. Otherwise notes that its room must be cleared, and returns false. */
  #start(pool: PoolRuntime, node: string): boolean {
    const [{ shape }, agent] = [pool, this.#world.fleet.agents.get(node)];
    if (!shape || !agent) return false;
    const { advert } = agent;
    const pending = this.census.uncounted(node, advert);
    const free = minus(advert.free, roomOf(pending));
    const need = this.#needs.get(node);
    if (!shortOf(shape.room, free)) {
      this.census.add(this.#keeper.lease(pool, shape, node, agent, pending), "starting");
      if (need) need.free = minus(free, shape.room);
      return true;
    }
    const { reclaimable, fillers } = advert;
    const berths = [...(need?.berths ?? []), { pool, shape }];
    this.#needs.set(node, { free, reclaimable, fillers: fillers.room, kinds: fillers.kinds, berths });
    return false;
  }

  #keepScouts(now: number): void {
    const { pools, fleet, book } = this.#world;
    const bySet = Map.groupBy(book.scouts.values(), ({ set }) => set);
    // Scouts count against a quota too, and would keep out the very berths that they stand for.
    const standDown = now - this.#keeper.quotaFullAt < MINUTE || this.#clearer.scoutsStandDown(now);
    const filling = new Set(this.#needs.keys());
    for (const [node, { starting }] of this.census.byNode) if (starting.some(({ stage }) => !stage)) filling.add(node);
    if (standDown) filling.clear();
    const hasAgent = (node: string) => fleet.agents.has(node);
    for (const set of new Set([...bySet.keys(), ...pools.active.keys()])) {
      const pool = pools.active.get(set);
      // Until GitHub has answered, the scouts of an earlier leader may still stand for jobs.
      if (pool && !pool.statistics) continue;
      const spare = pool && pool.config.maxRunners > 0 ? pool.warmth(now).spareRoom : 0;
      const wanted = standDown ? 0 : (this.supplies.get(set)?.scouts?.count ?? 0) + spare;
      this.#scouts.keep(set, pool?.config.name ?? "", pool?.shape?.scout, bySet.get(set) ?? [], {
        now,
        wanted,
        filling,
        hasAgent,
      });
    }
  }

  #consolidate(turn: number, now: number): void {
    // Room is in motion while berths wait for it.
    if ([...this.supplies.values()].some(({ placement }) => placement?.nodes.length || placement?.paced)) return;
    const occupancy = new Map<string, Occupancy>();
    for (const [node, { starting, idle, busy }] of this.census.byNode) {
      const rested = idle.filter(({ stageAt }) => now - stageAt > RESTING_AFTER);
      const resting = rested.flatMap(({ set }) => this.supplies.get(set)?.claim ?? []);
      const berths = starting.length + idle.length + busy.length;
      if (berths > 0) occupancy.set(node, { berths, resting });
    }
    const node = this.#world.fleet.nodes.get(nodeToEmpty(this.sites, occupancy, turn) ?? "");
    if (!node) return;
    node.emptyingUntil = now + EMPTYING;
    for (const berth of this.census.byNode.get(node.name)?.idle ?? []) {
      this.#keeper.retire(berth, "it keeps an otherwise empty node alive", now);
    }
  }
}
