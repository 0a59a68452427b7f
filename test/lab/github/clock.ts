export interface Waits<T> {
  /** Begins the wait for `item`, or begins it anew. */
  start(item: T): void;
  stop(item: T): void;
}

/** The stand-in's time. Nothing expires but in `tick`. */
export class Clock {
  readonly #source: () => number;
  readonly #sweeps: (() => void)[] = [];
  #offset = 0;

  constructor(source: () => number) {
    this.#source = source;
  }

  now(): number {
    return this.#source() + this.#offset;
  }

  tick(): void {
    for (const sweep of this.#sweeps) sweep();
  }

  /** One jump: a wait that begins because another ended counts from the new time. */
  advance(ms: number): void {
    this.#offset += ms;
    this.tick();
  }

  /** Waits of one kind share a length, so they end in the order they began and a tick looks only at the oldest. */
  waits<T>(length: () => number, expire: (item: T) => void): Waits<T> {
    const began = new Map<T, number>();
    this.#sweeps.push(() => {
      const cutoff = this.now() - length();
      const due: T[] = [];
      for (const [item, at] of began) {
        if (at > cutoff) break;
        due.push(item);
      }
      for (const item of due) if (began.delete(item)) expire(item);
    });
    return {
      start: (item) => {
        began.delete(item);
        began.set(item, this.now());
      },
      stop: (item) => void began.delete(item),
    };
  }
}
