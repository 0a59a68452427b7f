import { SECOND } from "./time.ts";

/** Counters by key, for rate limits. All of them are reset each second. */
export class PerSecond {
  #start = 0;
  #counts = new Map<string, number>();

  /** Returns the key's total in this second. */
  add(key: string, amount = 1): number {
    if (performance.now() - this.#start > SECOND) {
      this.#start = performance.now();
      this.#counts = new Map();
    }
    const total = (this.#counts.get(key) ?? 0) + amount;
    this.#counts.set(key, total);
    return total;
  }
}
