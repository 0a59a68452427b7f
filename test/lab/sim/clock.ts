import { EventEmitter } from "node:events";

/** Real time plus whatever a test has skipped. */
export class SimClock {
  #skipped = 0;
  readonly #events = new EventEmitter().setMaxListeners(0);

  readonly now = (): number => Date.now() + this.#skipped;

  advance(ms: number): void {
    this.#skipped += ms;
    this.#events.emit("advance");
  }

  /** Resolves with true after `ms` on this clock, or with false if the signal aborts first. */
  wait(ms: number, signal: AbortSignal): Promise<boolean> {
    const due = this.now() + ms;
    return new Promise((resolve) => {
      let timer: NodeJS.Timeout | undefined;
      const check = () => {
        clearTimeout(timer);
        if (!signal.aborted && this.now() < due)
          return void (timer = setTimeout(check, Math.min(due - this.now(), 2 ** 30)));
        this.#events.off("advance", check);
        signal.removeEventListener("abort", check);
        resolve(!signal.aborted);
      };
      this.#events.on("advance", check);
      signal.addEventListener("abort", check);
      check();
    });
  }
}
