import type { Advert } from "../../shared/protocol/messages.ts";
import type { Clock } from "../../shared/runtime/time.ts";
import type { Berth } from "../model/berth.ts";
import { type BerthEvent, transition } from "../model/berth-transition.ts";

/** All berths: those whose pods exist, those just launched, and those that have just ended. */
export class BerthStore {
  readonly #berths = new Map<string, Berth>();
  readonly #clock: Clock;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** A berth is a value. After an `await`, get it again. */
  get(id: string): Berth | undefined {
    return this.#berths.get(id);
  }

  all(): MapIterator<Berth> {
    return this.#berths.values();
  }

  add(berth: Berth): void {
    this.#berths.set(berth.id, berth);
  }

  /** Returns the berth after the event, or nothing if there is no such berth. */
  apply(id: string, event: BerthEvent): Berth | undefined {
    const before = this.#berths.get(id);
    if (!before) return undefined;
    const after = transition(before, event, this.#clock());
    this.#berths.set(id, after);
    return after;
  }

  /** Takes in the stages of an advert. An agent speaks only for the berths of its own node. */
  applyStages(node: string, stages: Advert["berths"]): void {
    for (const id in stages) {
      const stage = stages[id];
      const berth = this.#berths.get(id);
      if (stage && berth?.node === node && stage !== berth.stage) this.apply(id, { type: "stage-reported", stage });
    }
  }

  forget(id: string): void {
    this.#berths.delete(id);
  }
}
