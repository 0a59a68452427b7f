import { type Kube, tolerate } from "../../../shared/kube/client.ts";
import { paths } from "../../../shared/kube/paths.ts";
import { BUSY_PATCH, LABEL } from "../../../shared/pods/labels.ts";
import type { Outcome } from "../../../shared/protocol/status.ts";
import { BackgroundActions } from "../../../shared/runtime/background-actions.ts";
import type { Logger } from "../../../shared/runtime/log.ts";
import { consequencesOf } from "../../decide/consequences.ts";
import { isRemovalOnHold, type Verdict } from "../../decide/verdict.ts";
import { type Berth, isNodeLost } from "../../model/berth.ts";
import { shapeOf } from "../../model/pool/pool.ts";
import type { BerthStore } from "../../state/berths.ts";
import type { NodeStore } from "../../state/nodes.ts";
import type { PausePodStore } from "../../state/pause-pods.ts";
import type { PoolStore } from "../../state/pools.ts";

interface Parts {
  kube: Pick<Kube, "patch" | "remove">;
  log: Logger;
  signal: AbortSignal;
  berths: Pick<BerthStore, "apply" | "forget">;
  nodes: Pick<NodeStore, "apply">;
  pools: Pick<PoolStore, "get" | "apply">;
  pausePods: Pick<PausePodStore, "anySince">;
  registrar: { unregister(id: string): Promise<"removed" | "busy"> };
  history: { noteOutcome(berth: Berth, outcome: Outcome): void };
  reruns: { noteLoss(berth: Berth): void };
  wake: () => void;
}

/** The agent reads a pod's deletion time as the supervisor's deadline, so a short grace stops a runner at once. */
const RETIRE_GRACE_SECONDS = 5;

/** Carries out the verdicts on berths. Each action is safe to repeat, and a later pass repeats one that failed. */
export class Finisher {
  readonly #parts: Parts;
  readonly #actions: BackgroundActions;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#actions = new BackgroundActions(parts.log, parts.signal);
  }

  carryOut(berth: Berth, verdict: Exclude<Verdict, { action: "keep" }>, now: number): void {
    switch (verdict.action) {
      case "forget":
        return this.#parts.berths.forget(berth.id);
      case "protect":
        return this.#protect(berth);
      case "retire":
        return this.retire(this.#settle(berth, verdict.outcome), verdict.reason, now);
      case "clean-up":
        return this.#cleanUp(this.#settle(berth, verdict.outcome), verdict.removePods, now);
    }
  }

  /**
   * Removes the runner at GitHub, and then its pod. GitHub refuses if it has given the runner a job, which then runs.
   */
  retire(berth: Berth, reason: string, now: number): void {
    const { kube, log, berths, registrar, wake } = this.#parts;
    const { id, namespace, pool, node } = berth;
    if (!berth.runnerPod.view || isRemovalOnHold(berth, now)) return;
    berths.apply(id, { type: "retired", reason });
    this.#actions.run(`retire ${id}`, async () => {
      const isNews = !berth.outcome && berth.registration.state !== "removed";
      if (isNews) log.info({ pool, berth: id, node }, `retiring: ${reason}`);
      const answer = await registrar.unregister(id);
      if (answer === "removed") await kube.remove(paths.pods(namespace, id), RETIRE_GRACE_SECONDS);
      else berths.apply(id, { type: "found-busy" });
      wake();
    });
  }

  #protect({ id, namespace }: Berth): void {
    const { kube } = this.#parts;
    this.#actions.run(`protect ${id}`, () => kube.patch(paths.pods(namespace, id), BUSY_PATCH).catch(tolerate(404)));
  }

  #cleanUp(berth: Berth, removePods: boolean, now: number): void {
    const { kube, berths, registrar } = this.#parts;
    const { id, namespace } = berth;
    if (berth.registration.state !== "removed" && !isRemovalOnHold(berth, now)) {
      this.#actions.run(`unregister ${id}`, () => registrar.unregister(id));
    }
    if (!removePods) return;
    this.#actions.run(`remove the pods of ${id}`, async () => {
      // The kubelet of a lost node would never confirm a graceful deletion.
      const graceSeconds = isNodeLost(berth) ? 0 : 1;
      await kube.remove(`${paths.pods(namespace)}?labelSelector=${LABEL.berth}%3D${id}`, graceSeconds);
      berths.apply(id, { type: "pods-removed" });
    });
  }

  /** Records a berth's first outcome, and acts on its consequences. Returns the berth as it is afterwards. */
  #settle(unsettled: Berth, outcome: Outcome | undefined): Berth {
    if (!outcome || unsettled.outcome) return unsettled;
    const { berths, nodes, pools, pausePods, history, reruns } = this.#parts;
    const berth = berths.apply(unsettled.id, { type: "settled", outcome }) ?? unsettled;
    const consequences = consequencesOf(berth, outcome, {
      revision: shapeOf(pools.get(berth.poolKey))?.revision,
      hadPausePods: pausePods.anySince(berth.createdAt),
    });
    for (const consequence of consequences) {
      switch (consequence.type) {
        case "report":
          history.noteOutcome(berth, outcome);
          break;
        case "rerun":
          reruns.noteLoss(berth);
          break;
        case "pause-node":
          nodes.apply(berth.node, "room-taken");
          break;
        case "tell-pool":
          pools.apply(berth.poolKey, consequence.event);
          break;
      }
    }
    return berth;
  }
}
