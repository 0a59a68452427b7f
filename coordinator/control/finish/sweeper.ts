import type { Connections } from "../../../shared/github/connections.ts";
import { listRunnerNames, removeRunner } from "../../../shared/github/runners.ts";
import type { ScaleSetRecord } from "../../../shared/protocol/ledger.ts";
import { messageOf } from "../../../shared/runtime/errors.ts";
import type { Logger } from "../../../shared/runtime/log.ts";
import { type Clock, MINUTE, SECOND } from "../../../shared/runtime/time.ts";
import { removeScaleSet } from "../../../shared/uninstall/scale-set.ts";
import { allOf, type BerthIndex } from "../../decide/berth-index.ts";
import type { Berth } from "../../model/berth.ts";
import { isIdOf } from "../../model/ids.ts";
import { type PoolState, shapeOf } from "../../model/pool/pool.ts";
import { Periodic } from "../../platform/periodic.ts";
import type { ProgramConfigMaps } from "../../platform/programs.ts";
import type { BerthStore } from "../../state/berths.ts";
import type { Ledger } from "../../state/ledger.ts";
import type { NodeStore } from "../../state/nodes.ts";
import type { PoolStore } from "../../state/pools.ts";
import type { ProblemSink } from "../../state/problems.ts";

interface Parts {
  log: Logger;
  clock: Clock;
  signal: AbortSignal;
  connections: Pick<Connections, "to">;
  programs: Pick<ProgramConfigMaps, "removeUnused">;
  berths: Pick<BerthStore, "get" | "all">;
  nodes: Pick<NodeStore, "nodes">;
  pools: Pick<PoolStore, "all" | "apply" | "isRemoved" | "values">;
  ledger: Pick<Ledger, "scaleSets" | "forgetScaleSet">;
  problems: ProblemSink;
  intake: { isListening(poolKey: string): boolean };
}

/** GitHub's statistics lag, so more registrations than berths means strays only if it lasts this long. */
const STRAYS_AFTER = 10 * SECOND;
const SWEEP_STRAYS_EVERY = 5 * MINUTE;

/** Removes what has been left behind: removed pools' scale sets, stray registrations and unused programs. */
export class Sweeper {
  readonly #parts: Parts;
  readonly #periodic: Periodic;
  /** By pool key: since when GitHub has counted more registrations than we know of. */
  #straysSince = new Map<string, number>();

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#periodic = new Periodic(parts);
  }

  pass(index: BerthIndex): void {
    const { pools, ledger, programs } = this.#parts;
    for (const [key, record] of ledger.scaleSets) {
      if (this.#isRemoved(key)) this.#removeScaleSetOnceDrained(key, record, allOf(index.ofPool(key)));
    }
    this.#sweepStrays(index);
    for (const pool of pools.all()) this.#forgetRemovedNodes(pool);
    this.#periodic.every(MINUTE, "remove unused programs", () => programs.removeUnused(() => this.#programsInUse()));
  }

  #isRemoved(poolKey: string): boolean {
    return this.#parts.pools.isRemoved(poolKey) && !this.#parts.intake.isListening(poolKey);
  }

  #removeScaleSetOnceDrained(poolKey: string, record: ScaleSetRecord, berths: Berth[]): void {
    const { log, connections, ledger, problems } = this.#parts;
    const hasDrained = berths.every(({ phase, registration }) => phase === "ended" && registration.state === "removed");
    if (!hasDrained) return;
    const subject = { topic: "Removal", pool: record.name, poolKey } as const;
    this.#periodic.every(5 * SECOND, `delete the scale set ${poolKey}`, async () => {
      try {
        if (!record.foreign) await removeScaleSet(await connections.to(record), record);
      } catch (error) {
        return problems.raise(subject, `the removed pool's scale set is still at GitHub: ${messageOf(error)}`);
      }
      problems.clear(subject);
      log.info({ pool: record.name }, "the removed pool has drained");
      // The pool may have been added again meanwhile.
      if (this.#isRemoved(poolKey)) await ledger.forgetScaleSet(poolKey);
    });
  }

  /** A stray is a registration whose pod went while no leader was watching. */
  #sweepStrays(index: BerthIndex): void {
    const { clock, pools, ledger } = this.#parts;
    const now = clock();
    const straysSince = new Map<string, number>();
    for (const pool of pools.all()) {
      const scaleSetId = ledger.scaleSets.get(pool.key)?.id;
      const known = allOf(index.ofPool(pool.key)).filter(({ registration }) => registration.state === "possible");
      const registered = pool.session.statistics?.totalRegisteredRunners ?? 0;
      if (scaleSetId === undefined || registered <= known.length) continue;
      const since = this.#straysSince.get(pool.key) ?? now;
      straysSince.set(pool.key, since);
      if (now - since < STRAYS_AFTER) continue;
      const what = `sweep the registrations of ${pool.config.name}`;
      this.#periodic.every(SWEEP_STRAYS_EVERY, what, () => this.#removeStrays(pool, scaleSetId));
    }
    this.#straysSince = straysSince;
  }

  async #removeStrays({ config }: PoolState, scaleSetId: number): Promise<void> {
    const { connections, berths } = this.#parts;
    const github = await connections.to(config);
    for (const name of await listRunnerNames(github)) {
      if (isIdOf(config.name, name) && !berths.get(name)) await removeRunner(github, { scaleSetId, name });
    }
  }

  #forgetRemovedNodes({ key, starts }: PoolState): void {
    const { nodes, pools } = this.#parts;
    for (const node of [...starts.nodeBackoffs.keys(), ...starts.quickNodes]) {
      if (!nodes.nodes.has(node)) pools.apply(key, { type: "node-removed", node });
    }
  }

  /** Unset while some pool may be about to use programs that it does not name yet. */
  #programsInUse(): Set<string> | undefined {
    const { pools, berths } = this.#parts;
    if (!pools.values) return undefined;
    const names = new Set<string>();
    for (const pool of pools.all()) {
      const shape = shapeOf(pool);
      if (!shape || pool.preflight.running) return undefined;
      names.add(shape.programs);
    }
    for (const { runnerPod } of berths.all()) {
      if (runnerPod.view?.programs) names.add(runnerPod.view.programs);
    }
    return names;
  }
}
