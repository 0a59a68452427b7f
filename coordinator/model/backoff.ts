import { MINUTE } from "../../shared/runtime/time.ts";

/** Growing pauses after failures. Berths that were made before the latest failure count as the same round. */
export class Backoff {
  rounds = 0;
  until = 0;
  #failedAt = Number.NEGATIVE_INFINITY;

  fail(now: number, madeAt: number, firstMs: number): void {
    if (madeAt < this.#failedAt) return;
    this.#failedAt = now;
    this.until = now + Math.min(MINUTE, firstMs * 2 ** this.rounds++);
  }

  /** Only a berth that was made after the latest failure shows that its cause is gone. */
  isDisprovedBy(madeAt: number): boolean {
    return madeAt >= this.#failedAt;
  }
}
