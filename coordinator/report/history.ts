import type { Berth } from "../model/berth.ts";
import type { Outcome } from "../decide/outcome.ts";
import type { JobMessage } from "../../shared/github/wire.ts";
import { type JobRef, jobRef } from "../model/job.ts";
import type { Term } from "../term.ts";
import type { Events } from "./events.ts";

const FAILURES_KEPT = 200;
const STARTS_KEPT = 50;
const WAITING_KEPT = 2000;

export interface Failure extends Outcome {
  at: number;
  berth: Berth;
}

const EVENT_REASON: Partial<Record<Outcome["kind"], string>> = { lost: "JobLost", crashed: "RunnerCrashed" };

/** What has happened lately, for logs, Events, metrics and status. It starts empty with each leader. */
export class History {
  readonly failures: Failure[] = [];
  /** By scale set: the latest waits from queued to started, in seconds. */
  readonly starts = new Map<string, number[]>();
  /** Assigned jobs by id. GitHub truncates long backlogs, so this names jobs and never counts them. */
  readonly waiting = new Map<string, { set: string; job: JobRef }>();
  readonly #term: Term;
  readonly #events: Events;

  constructor(term: Term, events: Events) {
    this.#term = term;
    this.#events = events;
  }

  noteOutcome(berth: Berth, outcome: Outcome): void {
    const { metrics, log, clock, release } = this.#term;
    const { id, pool, node, job, pod } = berth;
    metrics.countOutcome(pool, outcome.kind);
    if (pod?.disruption) metrics.countEviction(pool, outcome.kind === "unused" ? "idle" : "busy");
    if (outcome.kind === "done" || outcome.kind === "unused") return;
    if (outcome.kind === "refused")
      return log.info({ pool, berth: id, node }, `the node refused a berth: ${outcome.message}`);
    if (this.failures.push({ ...outcome, at: clock(), berth }) > FAILURES_KEPT) this.failures.shift();
    const reason = EVENT_REASON[outcome.kind];
    if (!reason) return;
    log.warn({ pool, berth: id, node, job: job?.name, run: job?.runId, outcome: outcome.kind }, outcome.message);
    this.#events.warn(reason, outcome.message, {
      apiVersion: "v1",
      kind: "Pod",
      namespace: release.jobNamespace,
      name: id,
      uid: pod?.uid,
    });
  }

  /** `berth` is set the first time that a message about one of our runners comes. */
  noteMessage(set: string, message: JobMessage, berth: Berth | undefined): void {
    const { messageType, jobId, queueTime, runnerAssignTime = this.#term.clock() } = message;
    if (messageType === "JobAssigned") this.waiting.set(jobId, { set, job: jobRef(message) });
    else this.waiting.delete(jobId);
    if (this.waiting.size > WAITING_KEPT) this.waiting.delete(this.waiting.keys().next().value ?? "");
    if (!berth) return;
    const fields = { pool: berth.pool, berth: berth.id, node: berth.node, job: berth.job?.name, run: berth.job?.runId };
    if (messageType === "JobCompleted") {
      this.#term.metrics.countCompleted(berth.pool, message);
      return this.#term.log.info({ ...fields, result: message.result }, "job completed");
    }
    this.#term.metrics.countStarted(berth, message, runnerAssignTime);
    this.#term.log.info(fields, "job started");
    const waits = this.starts.get(set) ?? [];
    if (queueTime)
      this.starts.set(set, [...waits, Math.max(0, runnerAssignTime - queueTime) / 1000].slice(-STARTS_KEPT));
  }
}
