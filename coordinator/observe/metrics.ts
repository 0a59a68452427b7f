import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import type { Berth } from "../berths/berth.ts";
import type { Outcome } from "../berths/outcome.ts";
import type { JobMessage } from "../github/wire.ts";
import type { PoolStatus, Status, WaitReason } from "../status/status.ts";

const START_BUCKETS = [0.25, 0.5, 1, 2, 3, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 3600];
const RUN_BUCKETS = [5, 15, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 21_600];
const RESULTS = new Set(["succeeded", "failed", "canceled"]);
const OUTCOMES: Outcome["kind"][] = ["done", "unused", "refused", "failed-to-start", "crashed", "lost"];
const PHASES = ["github", "room", "pod", "runner"] as const;
const WAITS: WaitReason[] = ["starting", "paced", "no-room", "max-runners", "failing"];

/** ARC's gauges, under ARC's names and with its label `name` for the pool. */
const ARC_GAUGES: Record<string, [help: string, value: (pool: PoolStatus) => number]> = {
  gha_assigned_jobs: [
    "Jobs that GitHub has assigned to the pool, running ones included.",
    (pool) => pool.github.assigned,
  ],
  gha_running_jobs: ["Jobs that GitHub counts as running.", (pool) => pool.github.running],
  gha_registered_runners: ["Runners that GitHub knows.", (pool) => pool.github.registered],
  gha_busy_runners: ["Runners with a job.", (pool) => pool.busy],
  gha_idle_runners: ["Runners that wait for a job.", (pool) => pool.idle],
  gha_min_runners: ["Idle runners to keep.", (pool) => pool.minRunners],
  gha_max_runners: ["The most runners at once.", (pool) => pool.maxRunners],
  gha_desired_runners: [
    "Runners that the pool wants.",
    (pool) => Math.min(pool.maxRunners, pool.busy + pool.waiting + pool.minRunners),
  ],
};

/** Every label has a bounded set of values: none holds a job, a repository or a node. */
export class Metrics {
  readonly #registry = new Registry();
  readonly #gauges: { gauge: Gauge; fill: (status: Status, gauge: Gauge) => void }[] = [];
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
  readonly #leader = new Gauge({
    name: "berth_leader",
    help: "1 on the replica that leads.",
    registers: [this.#registry],
  });

  constructor() {
    const perPool = (fill: (pool: PoolStatus, gauge: Gauge) => void) => (status: Status, gauge: Gauge) => {
      for (const pool of status.pools) fill(pool, gauge);
    };
    for (const [name, [help, value]] of Object.entries(ARC_GAUGES)) {
      this.#gauge(
        name,
        help,
        ["name"],
        perPool((pool, gauge) => gauge.inc({ name: pool.name }, value(pool))),
      );
    }
    this.#gauge(
      "berth_berths",
      "Berths by phase, and scouts.",
      ["pool", "phase"],
      perPool((pool, gauge) => {
        for (const phase of ["starting", "idle", "busy", "leaving", "scouts"] as const)
          gauge.inc({ pool: pool.name, phase }, pool[phase]);
      }),
    );
    this.#gauge(
      "berth_waiting_jobs",
      "Jobs without a runner, by reason.",
      ["pool", "reason"],
      perPool((pool, gauge) => {
        for (const reason of WAITS) gauge.inc({ pool: pool.name, reason }, 0);
        for (const { reason, jobs } of pool.waits) gauge.inc({ pool: pool.name, reason }, jobs);
      }),
    );
    this.#gauge(
      "berth_github_up",
      "1 while the pool has a working session at GitHub.",
      ["pool"],
      perPool((pool, gauge) => gauge.set({ pool: pool.name }, Number(pool.github.healthy))),
    );
    this.#gauge(
      "berth_poll_age_seconds",
      "Since GitHub last answered a poll.",
      ["pool"],
      perPool((pool, gauge) => {
        if (pool.github.pollAgeSeconds !== undefined) gauge.set({ pool: pool.name }, pool.github.pollAgeSeconds);
      }),
    );
    this.#gauge(
      "berth_problems",
      "Open problems; `berth status` has their words.",
      ["pool", "topic"],
      (status, gauge) => {
        for (const { pool = "", topic } of status.problems) gauge.inc({ pool, topic });
      },
    );
    this.#gauge("berth_nodes", "Nodes by state.", ["os", "state"], (status, gauge) => {
      for (const { os, state } of status.nodes) gauge.inc({ os, state });
    });
    this.#gauge(
      "berth_room",
      "Cores and bytes on nodes with an agent, by who holds them.",
      ["resource", "holder"],
      (status, gauge) => {
        for (const { room } of status.nodes) {
          for (const [holder, { cpu = 0, memory = 0 }] of Object.entries(room ?? {})) {
            gauge.inc({ resource: "cpu", holder }, cpu / 1000);
            gauge.inc({ resource: "memory", holder }, memory);
          }
        }
      },
    );
  }

  /** Adds the process's own figures, for a process that runs one coordinator. */
  includeProcess(): void {
    collectDefaultMetrics({ register: this.#registry, eventLoopMonitoringPrecision: 100 });
  }

  /** `status` is unset on a replica that does not lead. */
  render(status: Status | undefined): Promise<string> {
    this.#leader.set(status ? 1 : 0);
    for (const { name } of status?.pools ?? []) this.#introduce(name);
    for (const { gauge, fill } of this.#gauges) {
      gauge.reset();
      if (status) fill(status, gauge);
    }
    return this.#registry.metrics();
  }

  countStarted(
    { pool, madeAt, registeredAt }: Berth,
    { queueTime, scaleSetAssignTime }: JobMessage,
    startedAt: number,
  ): void {
    this.#introduce(pool);
    this.#started.inc({ name: pool });
    if (scaleSetAssignTime) this.#startup.observe({ name: pool }, Math.max(0, startedAt - scaleSetAssignTime) / 1000);
    if (!queueTime) return;
    this.#wait.observe({ pool }, Math.max(0, startedAt - queueTime) / 1000);
    // A warm runner went through its phases before the job came, so they count as zero.
    let from = queueTime;
    const ends = { github: scaleSetAssignTime, room: madeAt, pod: registeredAt, runner: startedAt };
    for (const phase of PHASES) {
      const to = Math.max(from, Math.min(ends[phase] ?? from, startedAt));
      this.#phases.observe({ pool, phase }, (to - from) / 1000);
      from = to;
    }
  }

  countCompleted(pool: string, { result, runnerAssignTime, finishTime }: JobMessage): void {
    this.#introduce(pool);
    this.#completed.inc({ name: pool, job_result: RESULTS.has(result) ? result : "other" });
    if (runnerAssignTime && finishTime)
      this.#execution.observe({ name: pool }, Math.max(0, finishTime - runnerAssignTime) / 1000);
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

  countGitHubCall(call: string, outcome: string): void {
    this.#github.inc({ call, outcome });
    if (outcome === "rate-limited") this.#rateLimits.inc();
  }

  countKubeCall(method: string, code: number): void {
    this.#kube.inc({ method, code });
  }

  timePass(pass: () => void): void {
    const stop = this.#passes.startTimer();
    pass();
    stop();
  }

  /** Starts a pool's series at zero: one that first appears at 1 shows no increase to an alert. */
  #introduce(pool: string): void {
    if (this.#introduced.has(pool)) return;
    this.#introduced.add(pool);
    for (const outcome of OUTCOMES) this.#outcomes.inc({ pool, outcome }, 0);
    for (const runner of ["idle", "busy"]) this.#evictions.inc({ pool, runner }, 0);
    for (const result of [...RESULTS, "other"]) this.#completed.inc({ name: pool, job_result: result }, 0);
    this.#started.inc({ name: pool }, 0);
    this.#reruns.inc({ pool }, 0);
    for (const histogram of [this.#startup, this.#execution]) histogram.zero({ name: pool });
    for (const phase of PHASES) this.#phases.zero({ pool, phase });
    this.#wait.zero({ pool });
  }

  #gauge(name: string, help: string, labelNames: string[], fill: (status: Status, gauge: Gauge) => void): void {
    this.#gauges.push({ gauge: new Gauge({ name, help, labelNames, registers: [this.#registry] }), fill });
  }
}
