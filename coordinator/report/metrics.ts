import { Counter, collectDefaultMetrics, Histogram, Registry } from "prom-client";
import type { Berth } from "../model/berth.ts";
import type { JobMessage } from "../../shared/github/wire.ts";
import type { Outcome, Status } from "../../shared/protocol/status.ts";
import { statusGauges } from "./gauges.ts";

const START_BUCKETS = [0.25, 0.5, 1, 2, 3, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 3600];
const RUN_BUCKETS = [5, 15, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 21_600];
const RESULTS = new Set(["succeeded", "failed", "canceled"]);
const OUTCOMES: Outcome["kind"][] = ["done", "unused", "refused", "failed-to-start", "crashed", "lost"];
const START_PHASES = ["github", "room", "pod", "runner"] as const;

/** Every label has a bounded set of values: none holds a job, a repository or a node. */
export class Metrics {
  readonly #registry = new Registry();
  readonly #fillGauges = statusGauges(this.#registry);
  readonly #introduced = new Set<string>();
  readonly #counter = (name: string, help: string, ...labelNames: string[]) =>
    new Counter({ name, help, labelNames, registers: [this.#registry] });
  readonly #histogram = (name: string, help: string, buckets: number[], ...labelNames: string[]) =>
    new Histogram({ name, help, buckets, labelNames, registers: [this.#registry] });

  readonly #started = this.#counter("gha_started_jobs_total", "Jobs started.", "name");
  readonly #completed = this.#counter("gha_completed_jobs_total", "Jobs completed.", "name", "job_result");
  readonly #startup = this.#histogram(
    "gha_job_startup_duration_seconds",
    "From assigned to the pool to started.",
    START_BUCKETS,
    "name",
  );
  readonly #execution = this.#histogram(
    "gha_job_execution_duration_seconds",
    "From started to completed.",
    RUN_BUCKETS,
    "name",
  );
  readonly #wait = this.#histogram(
    "berth_queue_to_start_seconds",
    "From queued at GitHub to started.",
    START_BUCKETS,
    "pool",
  );
  readonly #phases = this.#histogram(
    "berth_start_phase_seconds",
    "The parts of that wait.",
    START_BUCKETS,
    "pool",
    "phase",
  );
  readonly #outcomes = this.#counter("berth_outcomes_total", "Berths by how they ended.", "pool", "outcome");
  readonly #evictions = this.#counter(
    "berth_evictions_total",
    "Runner pods that the cluster evicted.",
    "pool",
    "runner",
  );
  readonly #reruns = this.#counter("berth_reruns_total", "Lost jobs that were re-run.", "pool");
  readonly #github = this.#counter("berth_github_calls_total", "Calls to GitHub.", "call", "outcome");
  readonly #rateLimits = this.#counter("berth_github_rate_limits_total", "Calls that GitHub refused as too many.");
  readonly #kube = this.#counter("berth_kubernetes_calls_total", "Calls to the API server.", "method", "code");
  readonly #passes = this.#histogram(
    "berth_pass_seconds",
    "One pass of the reconciler.",
    [0.001, 0.005, 0.02, 0.05, 0.1, 0.5],
  );

  /** Adds the process's own figures, for a process that runs one coordinator. */
  includeProcess(): void {
    collectDefaultMetrics({ register: this.#registry, eventLoopMonitoringPrecision: 100 });
  }

  /** `status` is unset on a replica that does not lead. */
  render(status: Status | undefined): Promise<string> {
    for (const { name } of status?.pools ?? []) this.#introduce(name);
    this.#fillGauges(status);
    return this.#registry.metrics();
  }

  countStarted(
    { pool, createdAt, registeredAt }: Berth,
    { queueTime, scaleSetAssignTime }: JobMessage,
    startedAt: number,
  ): void {
    this.#introduce(pool);
    this.#started.inc({ name: pool });
    if (scaleSetAssignTime) this.#startup.observe({ name: pool }, Math.max(0, startedAt - scaleSetAssignTime) / 1000);
    if (!queueTime) return;
    this.#wait.observe({ pool }, Math.max(0, startedAt - queueTime) / 1000);
    // Each phase lasts from the end of the one before it. For a warm runner some ended before the job came, and are
    // zero.
    let from = queueTime;
    const ends = { github: scaleSetAssignTime, room: createdAt, pod: registeredAt, runner: startedAt };
    for (const phase of START_PHASES) {
      const to = Math.max(from, Math.min(ends[phase] ?? from, startedAt));
      this.#phases.observe({ pool, phase }, (to - from) / 1000);
      from = to;
    }
  }

  countCompleted(pool: string, { result, runnerAssignTime, finishTime }: JobMessage): void {
    this.#introduce(pool);
    this.#completed.inc({ name: pool, job_result: RESULTS.has(result) ? result : "other" });
    if (runnerAssignTime && finishTime) {
      this.#execution.observe({ name: pool }, Math.max(0, finishTime - runnerAssignTime) / 1000);
    }
  }

  countOutcome(pool: string, outcome: Outcome["kind"]): void {
    this.#outcomes.inc({ pool, outcome });
  }

  countEviction(pool: string, runner: "idle" | "busy"): void {
    this.#evictions.inc({ pool, runner });
  }

  countReruns(pool: string, jobs: number): void {
    this.#reruns.inc({ pool }, jobs);
  }

  countGitHubCall(call: string, result: string): void {
    this.#github.inc({ call, outcome: result });
    if (result === "rate-limited") this.#rateLimits.inc();
  }

  countKubeCall(method: string, code: number): void {
    this.#kube.inc({ method, code });
  }

  timePass(pass: () => void): void {
    const stop = this.#passes.startTimer();
    pass();
    stop();
  }

  /** Starts a pool's series at zero. An alert on `increase()` would miss a series that first appears at 1. */
  #introduce(pool: string): void {
    if (this.#introduced.has(pool)) return;
    this.#introduced.add(pool);
    for (const outcome of OUTCOMES) this.#outcomes.inc({ pool, outcome }, 0);
    for (const runner of ["idle", "busy"]) this.#evictions.inc({ pool, runner }, 0);
    for (const result of [...RESULTS, "other"]) this.#completed.inc({ name: pool, job_result: result }, 0);
    this.#started.inc({ name: pool }, 0);
    this.#reruns.inc({ pool }, 0);
    for (const histogram of [this.#startup, this.#execution]) histogram.zero({ name: pool });
    for (const phase of START_PHASES) this.#phases.zero({ pool, phase });
    this.#wait.zero({ pool });
  }
}
