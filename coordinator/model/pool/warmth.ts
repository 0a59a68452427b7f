import { Cron } from "croner";
import type { Pool } from "../../../shared/config/schema.ts";
import { MINUTE } from "../../../shared/runtime/time.ts";

/** The idle runners and the spare room that a pool's schedules ask for during one minute. */
export interface Warmth {
  /** The start of that minute. */
  readonly minute: number;
  readonly minRunners: number;
  readonly spareRoom: number;
}

export const minuteOf = (time: number): number => time - (time % MINUTE);

export function warmthAt(pool: Pick<Pool, "schedules" | "minRunners" | "spareRoom">, now: number): Warmth {
  const minute = minuteOf(now);
  const schedule = pool.schedules.find(({ cron, timeZone }) =>
    new Cron(cron, { timezone: timeZone, mode: "5-part" }).match(new Date(minute)),
  );
  return {
    minute,
    minRunners: schedule?.minRunners ?? pool.minRunners,
    spareRoom: schedule?.spareRoom ?? pool.spareRoom,
  };
}
