import { BackgroundActions } from "../../shared/runtime/background-actions.ts";
import type { Logger } from "../../shared/runtime/log.ts";
import type { Clock } from "../../shared/runtime/time.ts";

/** Lets a loop ask for an action in every pass, and runs it at most once in a period. */
export class Periodic {
  readonly #clock: Clock;
  readonly #actions: BackgroundActions;
  readonly #dueAt = new Map<string, number>();

  constructor({ clock, log, signal }: { clock: Clock; log: Logger; signal: AbortSignal }) {
    this.#clock = clock;
    this.#actions = new BackgroundActions(log, signal);
  }

  /** `what` identifies the action, and completes the sentence "could not ..." if it fails. */
  every(periodMs: number, what: string, action: () => Promise<unknown>): void {
    const now = this.#clock();
    if (now < (this.#dueAt.get(what) ?? 0)) return;
    for (const [other, dueAt] of this.#dueAt) {
      if (dueAt <= now) this.#dueAt.delete(other);
    }
    this.#dueAt.set(what, now + periodMs);
    this.#actions.run(what, action);
  }
}
