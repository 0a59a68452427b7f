import type { Closure } from "../../shared/kube/node-standing.ts";
import { MINUTE, SECOND } from "../../shared/runtime/time.ts";
import { type Berth, hasTakenJob, type Phase } from "../model/berth.ts";
import { type Outcome, outcomeOf } from "./outcome.ts";

const DEADLINE = {
  /** For the pod of a lease to show in our watch. */
  podSeen: 60 * SECOND,
  doubtedPodSeen: 12 * SECOND,
  /** For a claim to be made or a preemption to end. */
  bound: 5 * MINUTE,
  /** For the pull, the sidecars and the registration. Windows images take long. */
  registered: 45 * MINUTE,
  listening: 5 * MINUTE,
  /** For an agent to come back to a berth that cannot start without it. */
  agent: 2 * MINUTE,
  /** For a runner to exit once its job is over. A cancelled job may run its last steps for 5 minutes. */
  exit: 10 * MINUTE,
  /** For an agent to do its part before we do it. */
  protect: 2 * SECOND,
  cleanUp: 15 * SECOND,
} as const;

export interface Circumstances {
  now: number;
  phase: Phase;
  closure: Closure | undefined;
  /** How long the node has been without its agent. */
  agentAwayMs: number;
  poolRemoved: boolean;
  /** The revision that the pool makes now, if known. */
  revision: string | undefined;
}

export type Verdict =
  | { action: "keep" }
  | { action: "forget" }
  | { action: "protect" }
  /** Remove the runner at GitHub, which fails if it has a job after all; then the pod. */
  | { action: "retire"; reason: string; outcome?: Outcome }
  | { action: "clear-away"; pods: boolean };

const KEEP: Verdict = { action: "keep" };
const retire = (reason: string, kind?: Outcome["kind"]): Verdict => ({
  action: "retire",
  reason,
  outcome: kind && { kind, message: reason },
});

function beforeJob(berth: Berth, { now, phase, closure, agentAwayMs, poolRemoved, revision }: Circumstances): Verdict {
  const { pod, madeAt, registeredAt } = berth;
  if (berth.retiring) return retire("it was on its way out");
  if (pod?.deleting) return retire("its pod is being deleted");
  if (pod?.trouble) return { action: "retire", reason: pod.trouble.message, outcome: outcomeOf(berth) };
  if (poolRemoved) return retire("its pool was removed");
  if (closure && closure.kind !== "not-ready") return retire(`its node ${closure.reason}`);
  if (revision && revision !== berth.revision) return retire("its pool has changed");
  if (phase === "idle") return KEEP;
  if (agentAwayMs > DEADLINE.agent) return retire("its node has no agent");
  if (!pod?.bound && now - madeAt > DEADLINE.bound) {
    return retire(
      "the pod was not bound in 5 minutes; check that its storage class provisions volumes",
      "failed-to-start",
    );
  }
  if (registeredAt !== undefined && now - registeredAt > DEADLINE.listening) {
    return retire(
      "the runner did not connect to GitHub in 5 minutes; check proxy and githubServerTLS",
      "failed-to-start",
    );
  }
  return now - madeAt > DEADLINE.registered ? retire("the pod did not start in 45 minutes", "failed-to-start") : KEEP;
}

function withJob(berth: Berth, { now, agentAwayMs }: Circumstances): Verdict {
  const { stage, stageAt, takenAt, completedAt } = berth;
  const overAt = completedAt ?? (stage === "done" || stage === "stopped" ? stageAt : undefined);
  if (overAt !== undefined) return now - overAt > DEADLINE.exit ? retire("its runner outstayed its job") : KEEP;
  // GitHub takes a job back from a runner that does not pick it up.
  if (stage === "idle" && takenAt !== undefined && now - takenAt > DEADLINE.exit) return retire("its job never came");
  const waited = now - Math.min(takenAt ?? now, stage === "busy" ? stageAt : now);
  return !berth.pod?.protected && (agentAwayMs > 0 || waited > DEADLINE.protect) ? { action: "protect" } : KEEP;
}

/** What to do about one berth now. Surplus is a matter of the whole pool, and is decided there. */
export function verdictOn(berth: Berth, circumstances: Circumstances): Verdict {
  const { now, phase, agentAwayMs } = circumstances;
  if (!berth.pod) {
    return now - berth.madeAt > (berth.doubted ? DEADLINE.doubtedPodSeen : DEADLINE.podSeen)
      ? { action: "forget" }
      : KEEP;
  }
  if (phase !== "ended") return hasTakenJob(berth) ? withJob(berth, circumstances) : beforeJob(berth, circumstances);
  const overdue = berth.goneAt === undefined && now - (berth.exitedAt ?? now) > DEADLINE.cleanUp;
  return { action: "clear-away", pods: berth.lost === true || agentAwayMs > 0 || overdue };
}
