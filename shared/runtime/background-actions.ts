import { messageOf } from "./errors.ts";
import type { Logger } from "./log.ts";
import { pause, SECOND } from "./time.ts";

/**
 * Runs the actions that a loop decides on, one for each key at a time. A key rests after its action, so that a cache
 * that lags behind our own write does not make the loop repeat it; if the action failed, a later pass asks again.
 */
export class BackgroundActions {
  readonly #keys = new Set<string>();
  readonly #log: Logger;
  readonly #signal: AbortSignal;

  constructor(log: Logger, signal: AbortSignal) {
    this.#log = log;
    this.#signal = signal;
  }

  run(key: string, action: () => Promise<unknown>): void {
    if (this.#keys.has(key) || this.#signal.aborted) return;
    this.#keys.add(key);
    void action()
      .catch((error: unknown) => {
        if (!this.#signal.aborted) this.#log.warn(`could not ${key}, and will try again: ${messageOf(error)}`);
      })
      .then(() => pause(2 * SECOND))
      .then(() => this.#keys.delete(key));
  }
}
