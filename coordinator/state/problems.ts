import type { Problem, Topic } from "../../shared/protocol/status.ts";
import type { Logger } from "../../shared/runtime/log.ts";
import type { Clock } from "../../shared/runtime/time.ts";

/** What a problem is about: a topic of the whole release, or of one pool. A subject has at most one problem. */
export interface Subject {
  topic: Topic;
  pool?: string;
  poolKey?: string;
}

export function poolSubject(topic: Topic, { key, config }: { key: string; config: { name: string } }): Subject {
  return { topic, pool: config.name, poolKey: key };
}

export type ProblemSink = Pick<Problems, "raise" | "clear">;

interface Parts {
  log: Logger;
  clock: Clock;
  events: { warn(reason: string, message: string): void };
}

const keyOf = ({ topic, poolKey = "" }: Subject) => `${poolKey}/${topic}`;
/** A message without the ids, addresses and counts that differ between two reports of the same problem. */
const gist = (message: string) => message.replaceAll(/[\w-]*\d[\w-]*|-[a-z]{8}\b|\(\w+\).*/g, "");

/** What is wrong now. Each problem is logged and sent as an Event once, however often it is raised. */
export class Problems {
  readonly #current = new Map<string, Problem>();
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  all(): Problem[] {
    return [...this.#current.values()];
  }

  raise(subject: Subject, message: string): void {
    const { log, clock, events } = this.#parts;
    const { topic, pool, poolKey } = subject;
    const before = this.#current.get(keyOf(subject));
    this.#current.set(keyOf(subject), { topic, pool, set: poolKey, message, since: before?.since ?? clock() });
    if (before && gist(before.message) === gist(message)) return;
    log.error({ pool, problem: topic }, message);
    events.warn(`${topic}Problem`, pool ? `pool ${pool}: ${message}` : message);
  }

  clear(subject: Subject): void {
    const problem = this.#current.get(keyOf(subject));
    if (!problem) return;
    this.#current.delete(keyOf(subject));
    this.#parts.log.info({ pool: problem.pool, problem: problem.topic }, "the problem is over");
  }

  /** Drops the problems of a pool that has been removed. */
  clearPool(poolKey: string): void {
    for (const [key, problem] of this.#current) {
      if (problem.set === poolKey) this.#current.delete(key);
    }
  }
}
