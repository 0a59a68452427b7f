import { poolsOf, type Values } from "../../shared/config/schema.ts";
import { PoolRuntime, type PoolServices } from "../control/intake/intake.ts";
import { setKey } from "../control/intake/scale-set.ts";

/** The pools that the configuration names now, by the key of their scale set. */
export class Pools {
  readonly active = new Map<string, PoolRuntime>();
  /** Unset until a good configuration has been read. Nothing counts as removed before that. */
  values: Values | undefined;
  readonly #stopping = new Set<string>();
  readonly #services: PoolServices;
  #applied: { values?: Values; draining?: boolean } = {};

  constructor(services: PoolServices) {
    this.#services = services;
  }

  /** True once the pool has left the configuration and its listener has ended. */
  isRemoved(key: string): boolean {
    return this.#applied.values !== undefined && !this.active.has(key) && !this.#stopping.has(key);
  }

  /** A Secret or ConfigMap that some pool names has changed. */
  nudge(): void {
    for (const pool of this.active.values()) {
      pool.listener.nudge();
      if (pool.config.githubServerTLS) pool.recheck();
    }
  }

  /** Starts and stops pools to match the configuration. */
  sync(): void {
    const { values } = this;
    const { draining } = this.#services.ledger;
    if (!values || (values === this.#applied.values && draining === this.#applied.draining)) return;
    this.#applied = { values, draining };
    const wanted = new Map((draining ? [] : poolsOf(values)).map((pool) => [setKey(pool), pool]));
    for (const [key, runtime] of this.active) {
      if (wanted.has(key)) continue;
      this.active.delete(key);
      this.#stopping.add(key);
      void runtime.stop().finally(() => this.#stopping.delete(key));
    }
    for (const [key, pool] of wanted) {
      const runtime = this.active.get(key);
      if (runtime) runtime.reconfigure(pool, values);
      else this.active.set(key, new PoolRuntime(this.#services, key, pool, values));
    }
  }
}
