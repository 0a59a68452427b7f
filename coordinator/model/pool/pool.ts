import type { Pool } from "../../../shared/config/schema.ts";
import { addressOf } from "../../../shared/github/address.ts";
import { shortHash } from "../../../shared/runtime/hash.ts";
import type { Shape } from "../shape.ts";
import { type PreflightEvent, type PreflightState, preflightAfter, recheckSoon, UNCHECKED } from "./preflight.ts";
import { NO_SESSION, type SessionEvent, type SessionState, sessionAfter } from "./session.ts";
import { NO_STARTS, type StartsEvent, type StartsState, startsAfter } from "./starts.ts";
import { minuteOf, type Warmth, warmthAt } from "./warmth.ts";

/** What the leader knows of one configured pool. Only `poolAfter` changes it. */
export interface PoolState {
  readonly key: string;
  readonly config: Pool;
  readonly session: SessionState;
  readonly preflight: PreflightState;
  readonly starts: StartsState;
  readonly warmth: Warmth;
}

export type PoolEvent =
  { type: "reconfigured"; config: Pool } | { type: "time-passed" } | SessionEvent | PreflightEvent | StartsEvent;

/**
 * Identifies a pool by its scale set. A pool that moves to another URL or group is a new one, and the old one drains.
 */
export function poolKeyOf({ name, github, runnerGroup = "default" }: Pool): string {
  return shortHash([addressOf(github.url).url, runnerGroup, name].map((part) => part.toLowerCase()));
}

export function newPool(config: Pool, now: number): PoolState {
  const warmth = warmthAt(config, now);
  return { key: poolKeyOf(config), config, session: NO_SESSION, preflight: UNCHECKED, starts: NO_STARTS, warmth };
}

/** Unset while the pool cannot make berths. */
export const shapeOf = (pool: PoolState | undefined): Shape | undefined => pool?.preflight.result.shape;

/** The pool after an event. Each part has its own transition; this routes to them, and holds the rules between them. */
export function poolAfter(pool: PoolState, event: PoolEvent, now: number): PoolState {
  switch (event.type) {
    case "reconfigured": {
      const preflight = preflightAfter(pool.preflight, { type: "preflight-wanted" }, now);
      return { ...pool, config: event.config, preflight, warmth: warmthAt(event.config, now) };
    }
    case "time-passed":
      return pool.warmth.minute === minuteOf(now) ? pool : { ...pool, warmth: warmthAt(pool.config, now) };

    case "poll-answered":
    case "statistics-received":
    case "capacity-decided":
      return { ...pool, session: sessionAfter(pool.session, event, now) };

    case "preflight-passed": {
      // How the pods of one revision started says nothing about those of the next.
      const starts = event.shape.revision === shapeOf(pool)?.revision ? pool.starts : NO_STARTS;
      return { ...pool, starts, preflight: preflightAfter(pool.preflight, event, now) };
    }
    case "preflight-wanted":
    case "preflight-started":
    case "preflight-refused":
    case "preflight-broke":
      return { ...pool, preflight: preflightAfter(pool.preflight, event, now) };

    case "berth-failed":
      // A dry run may name the cause, such as a new admission policy.
      return { ...pool, starts: startsAfter(pool.starts, event, now), preflight: recheckSoon(pool.preflight, now) };
    case "berth-worked":
    case "node-refused":
    case "clearing-failed":
    case "start-timed":
    case "node-removed":
      return { ...pool, starts: startsAfter(pool.starts, event, now) };
  }
}
