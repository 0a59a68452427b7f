import { BackgroundActions } from "../../../shared/runtime/background-actions.ts";
import { messageOf } from "../../../shared/runtime/errors.ts";
import { lastEvent } from "../../../shared/kube/events.ts";
import { MINUTE, SECOND } from "../../../shared/runtime/time.ts";
import { isIdOf, phaseOf } from "../../model/berth.ts";
import type { Connections } from "../../../shared/github/connections.ts";
import { listRunnerNames, removeRunner } from "../../../shared/github/runners.ts";
import type { ScaleSetRecord } from "../../../shared/protocol/ledger.ts";
import type { Ledger } from "../../state/ledger.ts";
import { removeUnusedPrograms } from "../../platform/programs.ts";
import type { PoolRuntime } from "../intake/intake.ts";
import { removeScaleSet } from "../../../shared/uninstall/scale-set.ts";
import { AGENT_DEADLINE } from "../../decide/scouts.ts";
import type { Term } from "../../term.ts";
import type { Reconciler, World } from "../reconciler.ts";

/** Statistics lag, so more registrations than berths means strays only if it lasts. */
const STRAYS_AFTER = 10 * SECOND;
const SWEEP_EVERY = 5 * MINUTE;
const SLOW_START = 20 * SECOND;

/** The slow work that no job waits for: sweeps of what was left behind, and the reasons for long waits. */
export class Chores {
  /** The newest Event of each pool's slowest starting pod. */
  readonly slowStarts = new Map<string, string>();
  readonly #term: Term;
  readonly #world: World;
  readonly #reconciler: Reconciler;
  readonly #ledger: Ledger;
  readonly #connections: Connections;
  readonly #actions: BackgroundActions;
  readonly #dueAt = new Map<string, number>();
  readonly #straysSince = new WeakMap<PoolRuntime, number>();

  constructor(term: Term, world: World, reconciler: Reconciler, ledger: Ledger, connections: Connections) {
    this.#term = term;
    this.#world = world;
    this.#reconciler = reconciler;
    this.#ledger = ledger;
    this.#connections = connections;
    this.#actions = new BackgroundActions(term.log, term.signal);
  }

  pass(): void {
    const { pools, fleet } = this.#world;
    const now = this.#term.clock();
    for (const [key, dueAt] of this.#dueAt) if (dueAt <= now) this.#dueAt.delete(key);
    for (const [key, record] of Object.entries(this.#ledger.sets)) if (pools.isRemoved(key)) this.#release(key, record);
    for (const pool of pools.active.values()) {
      this.#sweepStrays(pool, now);
      this.#explainSlowStart(pool, now);
      for (const node of pool.nodeBackoffs.keys()) if (!fleet.nodes.has(node)) pool.nodeBackoffs.delete(node);
      for (const node of pool.quickNodes) if (!fleet.nodes.has(node)) pool.quickNodes.delete(node);
    }
    this.#every(MINUTE, "remove unused programs", () => removeUnusedPrograms(this.#term, () => this.#programsInUse()));
    this.#reportMissingAgents(now);
  }

  #every(periodMs: number, key: string, action: () => Promise<unknown>): void {
    if (this.#dueAt.has(key)) return;
    this.#dueAt.set(key, this.#term.clock() + periodMs);
    this.#actions.run(key, action);
  }

  #programsInUse(): Set<string> | undefined {
    const { pools, book } = this.#world;
    const active = [...pools.active.values()];
    if (!pools.values || active.some((pool) => pool.isChecking || !pool.shape)) return undefined;
    const names = [
      ...active.map(({ shape }) => shape?.programs),
      ...[...book.berths.values()].map(({ pod }) => pod?.programs),
    ];
    return new Set(names.filter((name) => name !== undefined));
  }

  #release(key: string, record: ScaleSetRecord): void {
    const berths = Object.values(this.#reconciler.census.bySet.get(key) ?? {}).flat();
    if (berths.some((berth) => phaseOf(berth) !== "ended" || berth.registration !== "removed")) return;
    const subject = { topic: "Removal", pool: record.name, set: key } as const;
    this.#every(5 * SECOND, `delete the scale set ${key}`, async () => {
      try {
        if (!record.foreign) await removeScaleSet(await this.#connections.to(record), record);
      } catch (error) {
        return this.#term.problems.raise(
          subject,
          `the removed pool's scale set is still at GitHub: ${messageOf(error)}`,
        );
      }
      this.#term.problems.clear(subject);
      this.#term.log.info({ pool: record.name }, "the removed pool has drained");
      if (this.#world.pools.isRemoved(key)) delete this.#ledger.sets[key];
      await this.#ledger.save();
    });
  }

  /** Registrations whose pods went while no leader was watching. */
  #sweepStrays(pool: PoolRuntime, now: number): void {
    const { berths } = this.#world.book;
    const own = Object.values(this.#reconciler.census.bySet.get(pool.key) ?? {}).flat();
    const known = own.filter(({ registration }) => registration === "maybe").length;
    const set = this.#ledger.sets[pool.key]?.id;
    if ((pool.statistics?.totalRegisteredRunners ?? 0) <= known || set === undefined)
      return void this.#straysSince.delete(pool);
    const since = this.#straysSince.get(pool) ?? now;
    this.#straysSince.set(pool, since);
    if (now - since < STRAYS_AFTER) return;
    this.#every(SWEEP_EVERY, `sweep the registrations of ${pool.config.name}`, async () => {
      const github = await pool.github();
      for (const name of await listRunnerNames(github)) {
        if (isIdOf(pool.config.name, name) && !berths.has(name)) await removeRunner(github, { set, name });
      }
    });
  }

  #explainSlowStart({ key }: PoolRuntime, now: number): void {
    const { kube, release } = this.#term;
    const slow = this.#reconciler.census.bySet
      .get(key)
      ?.starting.find(({ stage, madeAt }) => !stage && now - madeAt > SLOW_START);
    const pod = slow?.pod;
    if (!pod) return void this.slowStarts.delete(key);
    this.#every(SLOW_START, `read the events of ${pod.name}`, async () => {
      const event = await lastEvent(kube, release.jobNamespace, pod.uid);
      if (event) this.slowStarts.set(key, `${pod.name}: ${event.message}`);
    });
  }

  #reportMissingAgents(now: number): void {
    const { nodes, agents } = this.#world.fleet;
    const { problems, release } = this.#term;
    const missing = [...nodes.values()].filter(
      (node) => !node.closure && !agents.has(node.name) && now - node.agentSeenAt > AGENT_DEADLINE,
    );
    if (missing.length === 0) return problems.clear({ topic: "Agents" });
    const some = missing
      .slice(0, 5)
      .map(({ name }) => name)
      .join(", ");
    problems.raise(
      { topic: "Agents" },
      `no agent has come to ${some}${missing.length > 5 ? " and others" : ""} in 5 minutes, so scouts there hold room in vain: see kubectl -n ${release.namespace} describe daemonset`,
    );
  }
}
