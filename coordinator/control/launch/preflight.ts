import type { Values } from "../../../shared/config/schema.ts";
import { githubCa, type References } from "../../../shared/github/connections.ts";
import { messageOf, Refusal } from "../../../shared/runtime/errors.ts";
import { shortHash } from "../../../shared/runtime/hash.ts";
import type { Logger } from "../../../shared/runtime/log.ts";
import { type PoolState, shapeOf } from "../../model/pool/pool.ts";
import { isPreflightDue, type PreflightEvent } from "../../model/pool/preflight.ts";
import type { Anchors } from "../../platform/anchors.ts";
import type { ProgramConfigMaps } from "../../platform/programs.ts";
import type { PoolStore } from "../../state/pools.ts";
import { type DryRunParts, tryShape } from "./dry-run.ts";

interface Parts extends DryRunParts {
  log: Logger;
  signal: AbortSignal;
  anchors: Pick<Anchors, "whyMissing">;
  references: References;
  programs: Pick<ProgramConfigMaps, "publish">;
  pools: Pick<PoolStore, "get" | "all" | "apply">;
  wake: () => void;
}

/** Runs each pool's preflight when it is due: publishes the programs, and tries the pool's pods on the API server. */
export class Preflight {
  readonly #parts: Parts;
  /** By pool key. A pool that is removed and added again can have two checks under way, and only the later counts. */
  readonly #latest = new Map<string, Promise<PreflightEvent>>();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  pass(values: Values, now: number): void {
    for (const pool of this.#parts.pools.all()) {
      if (isPreflightDue(pool.preflight, now)) void this.#run(pool, values);
    }
  }

  /** A Secret or a ConfigMap that some pool names has changed, and may hold the CA that its pods mount. */
  referenceChanged(): void {
    this.#recheck(this.#parts.pools.all().filter(({ config }) => config.githubServerTLS));
  }

  /** The ConfigMap of the programs goes with the anchor that owned it, and must be published again. */
  anchorChanged(): void {
    this.#recheck(this.#parts.pools.all());
  }

  #recheck(pools: PoolState[]): void {
    for (const { key } of pools) this.#parts.pools.apply(key, { type: "preflight-wanted" });
  }

  async #run(pool: PoolState, values: Values): Promise<void> {
    const { log, signal, pools, wake } = this.#parts;
    pools.apply(pool.key, { type: "preflight-started" });
    const checking = this.#check(pool, values);
    this.#latest.set(pool.key, checking);
    const event = await checking;
    if (signal.aborted || this.#latest.get(pool.key) !== checking) return;
    this.#latest.delete(pool.key);

    const notes = event.type === "preflight-passed" ? event.shape.notes : [];
    for (const note of notes) {
      if (!shapeOf(pool)?.notes.includes(note)) log.warn({ pool: pool.config.name }, note);
    }
    pools.apply(pool.key, event);
    wake();
  }

  async #check({ config }: PoolState, values: Values): Promise<PreflightEvent> {
    const { release, anchors, references, programs } = this.#parts;
    const noAnchor = anchors.whyMissing(release.jobNamespace);
    if (noAnchor) return { type: "preflight-refused", message: noAnchor };
    let inputs = "";
    try {
      const ca = await githubCa(references, config);
      inputs = shortHash([config, values.scouts, values.imagePullPolicy, ca]);
      const shape = await tryShape(this.#parts, config, values, await programs.publish(ca));
      return { type: "preflight-passed", shape, inputs };
    } catch (error) {
      const message = messageOf(error);
      if (error instanceof Refusal) return { type: "preflight-refused", message };
      return { type: "preflight-broke", message, inputs };
    }
  }
}
