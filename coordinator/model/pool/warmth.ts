import { Cron } from "croner";
import type { Pool } from "../../../shared/config/schema.ts";
import { MINUTE } from "../../../shared/runtime/time.ts";

export interface Warmth {
  minRunners: number;
  spareRoom: number;
}

/** The warm capacity that a pool wants at a time. */
export function warmthAt(pool: Pick<Pool, "schedules" | keyof Warmth>, now: number): Warmth {
  const minute = new Date(now - (now % MINUTE));
  const current = pool.schedules.find(({ cron, timeZone }) =>
    new Cron(cron, { timezone: timeZone, mode: "5-part" }).match(minute),
  );
  return { minRunners: current?.minRunners ?? pool.minRunners, spareRoom: current?.spareRoom ?? pool.spareRoom };
}
