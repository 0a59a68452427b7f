import { poolsOf, type Values } from "../../shared/config/schema.ts";
import type { Topic } from "../../shared/protocol/status.ts";
import type { Clock } from "../../shared/runtime/time.ts";
import { newPool, type PoolEvent, type PoolState, poolAfter, poolKeyOf } from "../model/pool/pool.ts";
import { type ProblemSink, poolSubject } from "./problems.ts";

/** The pools that the values name now, by key. It keeps the problems "Pods" and "Start" in step with their state. */
export class PoolStore {
  readonly #pools = new Map<string, PoolState>();
  readonly #clock: Clock;
  readonly #problems: ProblemSink;
  #values: Values | undefined;
  #draining = false;

  constructor(clock: Clock, problems: ProblemSink) {
    this.#clock = clock;
    this.#problems = problems;
  }

  /** Unset until good values have been read. */
  get values(): Values | undefined {
    return this.#values;
  }

  /** A pool's state is a value. After an `await`, get it again. */
  get(key: string): PoolState | undefined {
    return this.#pools.get(key);
  }

  all(): PoolState[] {
    return [...this.#pools.values()];
  }

  /** No pool counts as removed before good values have been read. */
  isRemoved(key: string): boolean {
    return this.#values !== undefined && !this.#pools.has(key);
  }

  /** Adds, changes and removes pools to match the values. While the release drains it has no pools. */
  configure(values: Values, draining: boolean): void {
    if (values === this.#values && draining === this.#draining) return;
    this.#values = values;
    this.#draining = draining;
    const configs = draining ? [] : poolsOf(values);
    const wanted = new Map(configs.map((config) => [poolKeyOf(config), config]));
    for (const key of this.#pools.keys()) {
      if (!wanted.has(key)) this.#pools.delete(key);
    }
    for (const [key, config] of wanted) {
      if (this.#pools.has(key)) this.apply(key, { type: "reconfigured", config });
      else this.#pools.set(key, newPool(config, this.#clock()));
    }
  }

  /** Does nothing for a pool that has been removed. */
  apply(key: string, event: PoolEvent): void {
    const before = this.#pools.get(key);
    if (!before) return;
    const after = poolAfter(before, event, this.#clock());
    this.#pools.set(key, after);
    const { result } = after.preflight;
    const { failing } = after.starts;
    if (result !== before.preflight.result) this.#setProblem("Pods", after, result.problem);
    if (failing !== before.starts.failing) this.#setProblem("Start", after, failing?.message);
  }

  #setProblem(topic: Topic, pool: PoolState, message: string | undefined): void {
    if (message === undefined) this.#problems.clear(poolSubject(topic, pool));
    else this.#problems.raise(poolSubject(topic, pool), message);
  }
}
