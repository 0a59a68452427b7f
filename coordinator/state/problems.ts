import type { Problem, Topic } from "../../shared/protocol/status.ts";
import type { Logger } from "../../shared/runtime/log.ts";
import type { Clock } from "../../shared/runtime/time.ts";
import type { Events } from "../report/events.ts";

/** A problem of the whole release, or of one pool. */
export interface Subject {
  topic: Topic;
  pool?: string;
  set?: string;
}

const keyOf = ({ topic, set = "" }: Subject) => `${set}/${topic}`;
/** Ids, addresses and counts differ between two reports of the same problem. */
const gist = (message: string) => message.replaceAll(/[\w-]*\d[\w-]*|-[a-z]{8}\b|\(\w+\).*/g, "");

/** What is wrong now. Each problem is logged and sent as an Event once, however often it is met. */
export class Problems {
  readonly #current = new Map<string, Problem>();
  readonly #log: Logger;
  readonly #clock: Clock;
  readonly #events: Events;

  constructor(log: Logger, clock: Clock, events: Events) {
    this.#log = log;
    this.#clock = clock;
    this.#events = events;
  }

  all(): Problem[] {
    return [...this.#current.values()];
  }

  raise(subject: Subject, message: string): void {
    const before = this.#current.get(keyOf(subject));
    this.#current.set(keyOf(subject), { ...subject, message, since: before?.since ?? this.#clock() });
    if (before && gist(before.message) === gist(message)) return;
    this.#log.error({ pool: subject.pool, problem: subject.topic }, message);
    this.#events.warn(`${subject.topic}Problem`, subject.pool ? `pool ${subject.pool}: ${message}` : message);
  }

  clear(subject: Subject): void {
    const problem = this.#current.get(keyOf(subject));
    if (!problem) return;
    this.#current.delete(keyOf(subject));
    this.#log.info({ pool: problem.pool, problem: problem.topic }, "the problem is over");
  }

  clearSet(set: string): void {
    for (const [key, problem] of this.#current) if (problem.set === set) this.#current.delete(key);
  }
}
