import { messageOf } from "./errors.ts";
import type { Logger } from "./log.ts";
import { pause, SECOND } from "./time.ts";

/**
 * Runs a control loop's actions in the background. An action is skipped while another with the same key runs, and for
 * 2 s afterwards: the loop's cache lags behind the action's write, and would make the loop ask for it again. A failed
 * action is only logged, since a later pass asks for it anew. The key is a phrase for that log, such as "remove POD".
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
