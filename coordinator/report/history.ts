import type { JobMessage } from "../../shared/github/wire.ts";
import type { JobRef } from "../../shared/protocol/ledger.ts";
import type { Outcome } from "../../shared/protocol/status.ts";
import type { Logger } from "../../shared/runtime/log.ts";
import { type Clock, SECOND } from "../../shared/runtime/time.ts";
import { type Berth, jobOf } from "../model/berth.ts";
import { jobRef } from "../model/job.ts";
import type { Events } from "./events.ts";
import type { Metrics } from "./metrics.ts";

interface Parts {
  log: Logger;
  clock: Clock;
  events: Pick<Events, "warnOnPod">;
  metrics: Pick<Metrics, "countOutcome" | "countEviction" | "countStarted" | "countCompleted">;
}

export interface Failure extends Outcome {
  at: number;
  berth: Berth;
}

const FAILURES_KEPT = 200;
const STARTS_KEPT = 50;
const WAITING_KEPT = 2000;

const EVENT_REASON: Partial<Record<Outcome["kind"], string>> = { lost: "JobLost", crashed: "RunnerCrashed" };

function logFields(berth: Berth) {
  const job = jobOf(berth)?.ref;
  return { pool: berth.pool, berth: berth.id, node: berth.node, job: job?.name, run: job?.runId };
}

/** Reports each job's start and end in logs, Events and metrics, and keeps the latest for the status. */
export class History {
  /** The newest last. */
  readonly failures: Failure[] = [];
  /** By pool key: the latest waits from queued to started, in seconds. */
  readonly starts = new Map<string, number[]>();
  /** Assigned jobs by id. GitHub truncates long backlogs, so this is used to name jobs and never to count them. */
  readonly waiting = new Map<string, { poolKey: string; job: JobRef }>();
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  noteOutcome(berth: Berth, outcome: Outcome): void {
    const { log, clock, events, metrics } = this.#parts;
    const { kind, message } = outcome;
    const pod = berth.runnerPod.view;
    metrics.countOutcome(berth.pool, kind);
    if (pod?.disruption) metrics.countEviction(berth.pool, kind === "unused" ? "idle" : "busy");
    if (kind === "done" || kind === "unused") return;
    if (kind === "refused") return log.info(logFields(berth), `the node refused a berth: ${message}`);

    this.failures.push({ kind, message, at: clock(), berth });
    if (this.failures.length > FAILURES_KEPT) this.failures.shift();
    // A failure to start is logged and sent as the problem of its pool.
    const reason = EVENT_REASON[kind];
    if (!reason) return;
    log.warn({ ...logFields(berth), outcome: kind }, message);
    events.warnOnPod(reason, message, { namespace: berth.namespace, name: berth.id, uid: pod?.uid });
  }

  /** `berth` is set if the message is news about one of our runners. */
  noteMessage(poolKey: string, message: JobMessage, berth: Berth | undefined): void {
    this.#trackWaiting(poolKey, message);
    if (!berth) return;
    // GitHub may name a job only after its berth has failed.
    const failure = berth.outcome && this.failures.find((each) => each.berth.id === berth.id);
    if (failure) failure.berth = berth;
    if (message.messageType === "JobCompleted") this.#noteCompleted(berth, message);
    else this.#noteStarted(berth, message);
  }

  #trackWaiting(poolKey: string, message: JobMessage): void {
    if (message.messageType === "JobAssigned") this.waiting.set(message.jobId, { poolKey, job: jobRef(message) });
    else this.waiting.delete(message.jobId);
    if (this.waiting.size <= WAITING_KEPT) return;
    const [oldest = ""] = this.waiting.keys();
    this.waiting.delete(oldest);
  }

  #noteStarted(berth: Berth, message: JobMessage): void {
    const { log, clock, metrics } = this.#parts;
    const startedAt = message.runnerAssignTime ?? clock();
    metrics.countStarted(berth, message, startedAt);
    log.info(logFields(berth), "job started");
    if (!message.queueTime) return;
    const waits = [...(this.starts.get(berth.poolKey) ?? []), Math.max(0, startedAt - message.queueTime) / SECOND];
    this.starts.set(berth.poolKey, waits.slice(-STARTS_KEPT));
  }

  #noteCompleted(berth: Berth, message: JobMessage): void {
    this.#parts.metrics.countCompleted(berth.pool, message);
    this.#parts.log.info({ ...logFields(berth), result: message.result }, "job completed");
  }
}
