import type { Closure } from "../../shared/kube/node-standing.ts";
import type { Outcome } from "../../shared/protocol/status.ts";
import { MINUTE, SECOND } from "../../shared/runtime/time.ts";
import type { Berth, BerthIn } from "../model/berth.ts";
import { outcomeOf } from "./outcome.ts";

const DEADLINE = {
  /** For the pod of a launch to show in our watch. */
  podSeen: 60 * SECOND,
  podInDoubtSeen: 12 * SECOND,
  /** For the pod to be bound, which may wait for its volume to be provisioned. */
  bound: 5 * MINUTE,
  /** For the pull, the sidecars and the registration. Windows images take long. */
  registered: 45 * MINUTE,
  /** For a registered runner to connect to GitHub. */
  listening: 5 * MINUTE,
  /** For an agent to come back to a berth that cannot start without it. */
  agent: 2 * MINUTE,
  /** For a runner to pick up the job that GitHub gave it. GitHub takes the job back before then. */
  pickUp: 10 * MINUTE,
  /** For a runner to exit once its job is over. A cancelled job may run its last steps for 5 minutes. */
  exit: 10 * MINUTE,
  /** For the agent to mark a pod busy, before the coordinator does. */
  protect: 2 * SECOND,
  /** For the agent to delete the pods of a berth that has ended, before the coordinator does. */
  cleanUp: 15 * SECOND,
} as const;

/** A berth is remembered after its pod has gone, because GitHub's message about its job may come later. */
const REMEMBER = 20 * SECOND;
const ASK_AGAIN = 30 * SECOND;

export interface Circumstances {
  now: number;
  closure: Closure | undefined;
  /** How long the node has been without its agent. Unset while the agent is connected. */
  agentAwayMs: number | undefined;
  poolRemoved: boolean;
  /** The revision that the pool makes now, if known. */
  revision: string | undefined;
}

export type Verdict =
  | { action: "keep" }
  /** Drop the berth from the store: nothing of it is left, or its pod never came. */
  | { action: "forget" }
  /** Mark the runner pod busy, in place of the agent. */
  | { action: "protect" }
  /** Remove the runner at GitHub, which fails if it has a job after all; then delete the pod. */
  | { action: "retire"; reason: string; outcome?: Outcome }
  /** Remove what an ended berth has left. `outcome` is unset while it cannot be known yet. */
  | { action: "clean-up"; outcome: Outcome | undefined; removePods: boolean };

const KEEP: Verdict = { action: "keep" };
const FORGET: Verdict = { action: "forget" };
const retire = (reason: string): Verdict => ({ action: "retire", reason });
const retireAsFailed = (reason: string): Verdict => ({
  action: "retire",
  reason,
  outcome: { kind: "failed-to-start", message: reason },
});

/** What to do about one berth now. Whether a pool has too many berths is decided in supply.ts. */
export function verdictOn(berth: Berth, circumstances: Circumstances): Verdict {
  const { now } = circumstances;
  const { state, view } = berth.runnerPod;
  if (!view) {
    const deadline = state === "in-doubt" ? DEADLINE.podInDoubtSeen : DEADLINE.podSeen;
    return now - berth.createdAt > deadline ? FORGET : KEEP;
  }
  switch (berth.phase) {
    case "starting":
      return whenUnwanted(berth, circumstances) ?? whenStarting(berth, circumstances);
    case "idle":
      return whenUnwanted(berth, circumstances) ?? KEEP;
    case "retiring":
      return retire(berth.reason);
    case "busy":
      return whenBusy(berth, circumstances);
    case "finishing":
      return now - berth.since > DEADLINE.exit ? retire("its runner outstayed its job") : KEEP;
    case "ended":
      return whenEnded(berth, circumstances);
  }
}

/** The reasons to remove a berth that has no job. */
function whenUnwanted(berth: Berth, { closure, poolRemoved, revision }: Circumstances): Verdict | undefined {
  const trouble = berth.runnerPod.view?.trouble;
  if (trouble) return { action: "retire", reason: trouble.message, outcome: outcomeOf(berth) };
  if (poolRemoved) return retire("its pool was removed");
  if (closure && closure.kind !== "not-ready") return retire(`its node ${closure.reason}`);
  if (revision && revision !== berth.revision) return retire("its pool has changed");
  return undefined;
}

function whenStarting({ runnerPod, createdAt, registeredAt }: Berth, { now, agentAwayMs = 0 }: Circumstances): Verdict {
  if (agentAwayMs > DEADLINE.agent) return retire("its node has no agent");
  if (!runnerPod.view?.bound && now - createdAt > DEADLINE.bound) {
    return retireAsFailed("the pod was not bound in 5 minutes; check that its storage class provisions volumes");
  }
  if (registeredAt !== undefined && now - registeredAt > DEADLINE.listening) {
    return retireAsFailed("the runner did not connect to GitHub in 5 minutes; check proxy and githubServerTLS");
  }
  if (now - createdAt > DEADLINE.registered) return retireAsFailed("the pod did not start in 45 minutes");
  return KEEP;
}

function whenBusy({ job, stage, runnerPod }: BerthIn<"busy">, { now, agentAwayMs }: Circumstances): Verdict {
  const neverPickedUp = stage === "idle" && job.confirmedAt !== undefined && now - job.confirmedAt > DEADLINE.pickUp;
  if (neverPickedUp) return retire("its job never came");
  if (runnerPod.view?.protected) return KEEP;
  return agentAwayMs !== undefined || now - job.takenAt > DEADLINE.protect ? { action: "protect" } : KEEP;
}

function whenEnded(berth: BerthIn<"ended">, { now, agentAwayMs }: Circumstances): Verdict {
  const { runnerPod, nodeLost } = berth;
  const isUnregistered = berth.registration.state === "removed";
  const podIsGone = runnerPod.state === "gone";
  if (podIsGone && isUnregistered && berth.outcome && now - runnerPod.goneAt > REMEMBER) return FORGET;
  // A node that is only cut off may still be running the job. That is ruled out once GitHub lets the runner go.
  if (nodeLost && !podIsGone && !isUnregistered) return { action: "clean-up", outcome: undefined, removePods: false };

  const agentIsLate = !podIsGone && now - berth.since > DEADLINE.cleanUp;
  const agentWillNot = nodeLost || agentAwayMs !== undefined || agentIsLate;
  return {
    action: "clean-up",
    outcome: berth.outcome ?? outcomeOf(berth),
    removePods: agentWillNot && !berth.podsRemoved,
  };
}

/** GitHub has just refused to remove the berth's runner, so it is too soon to ask again. */
export function isRemovalOnHold({ registration }: Berth, now: number): boolean {
  if (registration.state !== "possible" || registration.refusedAt === undefined) return false;
  return now - registration.refusedAt < ASK_AGAIN;
}
