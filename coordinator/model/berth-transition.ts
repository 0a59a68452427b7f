import type { PodView } from "../../shared/pods/pod-view.ts";
import type { JobRef } from "../../shared/protocol/ledger.ts";
import type { Stage } from "../../shared/protocol/messages.ts";
import type { Outcome } from "../../shared/protocol/status.ts";
import { type Berth, type BerthFacts, isNodeLost, type Job, jobOf, type Progress } from "./berth.ts";

export type BerthEvent =
  // From the pod watch and the node watch.
  | { type: "pod-seen"; view: PodView }
  | { type: "pod-gone" }
  | { type: "node-lost" }
  | { type: "node-returned" }
  // From the agent.
  | { type: "launch-unanswered" }
  | { type: "stage-reported"; stage: Stage }
  // From GitHub.
  | { type: "job-started"; ref: JobRef }
  | { type: "job-completed"; ref: JobRef; result: string }
  | { type: "registration-made"; runnerId: number }
  | { type: "registration-removed" }
  | { type: "removal-refused" }
  /** A berth was being retired, and GitHub said that its runner has a job. */
  | { type: "found-busy" }
  // From what the coordinator itself has done.
  | { type: "registration-requested" }
  | { type: "registration-delivered" }
  | { type: "retired"; reason: string }
  | { type: "settled"; outcome: Outcome }
  | { type: "pods-removed" };

/** The berth after an event. It returns the same object for an event that is a repeat or comes too late. */
export function transition(berth: Berth, event: BerthEvent, now: number): Berth {
  if (!isNews(berth, event)) return berth;
  const facts = { ...factsOf(berth), ...changedFacts(berth, event, now) };
  const progress = progressAfter(berth, event, now);
  const nodeLost = event.type === "node-lost" || (isNodeLost(berth) && event.type !== "node-returned");
  const runnerIsGone = facts.runnerPod.state === "gone" || facts.runnerPod.view?.exit !== undefined;
  if (!nodeLost && !runnerIsGone) return { ...facts, ...progress };

  const ended = berth.phase === "ended" ? berth : { since: now, podsRemoved: false };
  const podsRemoved = ended.podsRemoved || event.type === "pods-removed";
  return { ...facts, phase: "ended", since: ended.since, last: progress, nodeLost, podsRemoved };
}

function isNews(berth: Berth, event: BerthEvent): boolean {
  const { runnerPod } = berth;
  switch (event.type) {
    case "pod-seen":
      // The agent deletes a pod whose runner has exited. That deletion must not be taken for the cause of the exit.
      return runnerPod.state !== "gone" && !runnerPod.view?.exit;
    case "pod-gone":
      return runnerPod.state === "present";
    case "node-lost":
      return !isNodeLost(berth);
    case "node-returned":
      // A loss that has been counted is final, since the berth's pods are being deleted.
      return isNodeLost(berth) && !berth.outcome;
    case "launch-unanswered":
      return runnerPod.state === "requested";
    case "stage-reported":
      return event.stage !== berth.stage;
    case "job-started":
      return !jobOf(berth)?.ref;
    case "job-completed":
      return !jobOf(berth)?.completion;
    case "retired":
      return berth.phase === "starting" || berth.phase === "idle";
    case "settled":
      return !berth.outcome;
    default:
      return true;
  }
}

/** Which phase an event leads to, if the berth does not end. */
function progressAfter(berth: Berth, event: BerthEvent, now: number): Progress {
  const progress = progressOf(berth);
  switch (event.type) {
    case "stage-reported":
      return progressAtStage(progress, event.stage, now);
    case "pod-seen":
      if (event.view.protected) return becomeBusy(progress, now);
      return event.view.deleting ? retire(progress, "its pod is being deleted") : progress;
    case "job-started":
      return becomeBusy(progress, now, { ref: event.ref, confirmedAt: now });
    case "found-busy":
      return becomeBusy(progress, now, { confirmedAt: now });
    case "job-completed": {
      const completion = isNodeLost(berth) && event.result === "failed" ? "given-up" : "reported";
      return finish(progress, now, { ref: event.ref, completion });
    }
    case "retired":
      return retire(progress, event.reason);
    default:
      return progress;
  }
}

function progressAtStage(progress: Progress, stage: Stage, now: number): Progress {
  if (stage === "busy") return becomeBusy(progress, now);
  if (stage === "done" || stage === "stopped") return finish(progress, now);
  if (progress.phase !== "starting" && progress.phase !== "idle") return progress;
  return stage === "idle" ? { phase: "idle", since: now } : { phase: "starting" };
}

/**
 * A berth becomes busy on the first sign of a job: the supervisor's report, GitHub's `JobStarted`, the busy label on
 * its pod, or GitHub's refusal to remove its runner. A runner takes one job, so the berth never becomes idle again.
 */
function becomeBusy(progress: Progress, now: number, news?: Partial<Job>): Extract<Progress, { job: Job }> {
  if ("job" in progress) return { ...progress, job: { ...progress.job, ...news } };
  return { phase: "busy", job: { takenAt: now, ...news } };
}

function finish(progress: Progress, now: number, news?: Partial<Job>): Progress {
  return { phase: "finishing", job: becomeBusy(progress, now, news).job, since: now };
}

function retire(progress: Progress, reason: string): Progress {
  return progress.phase === "starting" || progress.phase === "idle" ? { phase: "retiring", reason } : progress;
}

function changedFacts(berth: Berth, event: BerthEvent, now: number): Partial<BerthFacts> | undefined {
  const { runnerPod, registration, registeredAt } = berth;
  switch (event.type) {
    case "pod-seen":
      return { runnerPod: { state: "present", view: event.view } };
    case "pod-gone":
      return runnerPod.view && { runnerPod: { state: "gone", view: runnerPod.view, goneAt: now } };
    case "launch-unanswered":
      return { runnerPod: { state: "in-doubt" } };
    case "stage-reported":
      if (event.stage === "unregistered") return { stage: event.stage };
      return { stage: event.stage, registeredAt: registeredAt ?? now };
    case "registration-requested":
      return { registration: { state: "possible" } };
    case "registration-made":
      return { registration: { state: "possible", runnerId: event.runnerId } };
    case "registration-delivered":
      return { registeredAt: now };
    case "registration-removed":
      return { registration: { state: "removed" } };
    case "removal-refused":
      return registration.state === "possible" ? { registration: { ...registration, refusedAt: now } } : undefined;
    case "job-completed":
      // The job was GitHub's reason to refuse a removal, so it can be asked again at once.
      if (registration.state !== "possible") return undefined;
      return { registration: { ...registration, refusedAt: undefined } };
    case "settled":
      // GitHub itself removes an ephemeral runner whose job has completed.
      if (event.outcome.kind !== "done" || !jobOf(berth)?.completion) return { outcome: event.outcome };
      return { outcome: event.outcome, registration: { state: "removed" } };
    default:
      return undefined;
  }
}

/** The facts alone, so that no field of one phase is carried into the next. */
function factsOf(berth: Berth): BerthFacts {
  const { id, poolKey, pool, namespace, node, revision, room, createdAt } = berth;
  const { runnerPod, stage, registration, registeredAt, outcome } = berth;
  return {
    id,
    poolKey,
    pool,
    namespace,
    node,
    revision,
    room,
    createdAt,
    runnerPod,
    stage,
    registration,
    registeredAt,
    outcome,
  };
}

function progressOf(berth: Berth): Progress {
  switch (berth.phase) {
    case "starting":
      return { phase: berth.phase };
    case "idle":
      return { phase: berth.phase, since: berth.since };
    case "retiring":
      return { phase: berth.phase, reason: berth.reason };
    case "busy":
      return { phase: berth.phase, job: berth.job };
    case "finishing":
      return { phase: berth.phase, job: berth.job, since: berth.since };
    case "ended":
      return berth.last;
  }
}
