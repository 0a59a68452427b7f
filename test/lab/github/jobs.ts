// A job's way from the queue through a scale set to a runner, and back when nobody takes it.
import { randomUUID } from "node:crypto";
import { evaluate } from "../runner/expressions.ts";
import type { Result } from "../runner/protocol.ts";
import { toStepMessage } from "../runner/step-message.ts";
import { toToken } from "../runner/tokens.ts";
import type { Waits } from "./clock.ts";
import { claimsOf, unauthorized } from "./http.ts";
import { serverContexts } from "./job-message.ts";
import { Job } from "./job.ts";
import { jobMessage, type Messages } from "./messages.ts";
import { seededRandom } from "./random.ts";
import type { JobSpec } from "./spec.ts";
import { type Runner, type ScaleSet, type State, sameName } from "./state.ts";

/** Random pairing chooses among this many of the oldest, which keeps it cheap. */
const PAIRING_WINDOW = 16;
const MINUTE = 60_000;

const load = (set: ScaleSet) => set.offered.size + set.waiting.size + set.running.size;
const first = <T>(items: Set<T>) => items.values().next().value!;

/** Jobs with one lane key match the same scale sets. */
const laneKey = ({ spec }: Job) => JSON.stringify([spec.scope, spec.publicRepository, spec.labels]);

function matches(set: ScaleSet, { spec }: Job): boolean {
  if (spec.scope !== undefined && !sameName(spec.scope, set.scope)) return false;
  if (spec.publicRepository && !set.group.allowsPublicRepositories) return false;
  return spec.labels.every((wanted) => set.labels.some((label) => sameName(label, wanted)));
}

function defaultRepository(scope = "acme"): string {
  const owner = scope.replace(/^enterprises\//, "");
  return owner.includes("/") ? owner : `${owner}/shop`;
}

export class Jobs {
  readonly #state: State;
  readonly #messages: Messages;
  /** Queued jobs by lane key. No lane is empty. */
  readonly #lanes = new Map<string, Set<Job>>();
  readonly #random = seededRandom(1);
  readonly #unstarted: Waits<Job>;
  readonly #untaken: Waits<Job>;
  readonly #withdrawn: Waits<Job>;
  readonly #unannounced: Waits<Job>;
  readonly #unaccepted: Waits<Job>;
  #nextJobId = 41_000_000_001;
  #nextRunId = 5_550_001;
  #nextRequestId = 9001;

  constructor(state: State, messages: Messages) {
    this.#state = state;
    this.#messages = messages;
    const { clock, settings } = state;
    const waits = (length: () => number, expire: (job: Job) => void) => clock.waits(length, expire);
    this.#unstarted = waits(
      () => settings.queueLimitMs,
      (job) => this.cancel(job),
    );
    this.#untaken = waits(
      () => settings.assignmentMs,
      (job) => this.withdraw(job),
    );
    this.#unaccepted = waits(
      () => settings.pickupMs,
      (job) => this.withdraw(job),
    );
    this.#withdrawn = waits(
      () => settings.reassignDelayMs,
      (job) => this.#enqueue(job),
    );
    this.#unannounced = waits(
      () => settings.startedLagMs,
      (job) => this.#announceStart(job),
    );
  }

  newRunId(): number {
    return this.#nextRunId++;
  }

  queue(spec: JobSpec): Job {
    if (!spec.labels?.length) throw new Error("A job needs at least one label");
    // A step that cannot be sent is refused here, where the caller sees it.
    spec.steps?.forEach(toStepMessage);
    const { runs, jobs, clock } = this.#state;
    const runId = spec.runId ?? this.newRunId();
    const repository = spec.repository ?? defaultRepository(spec.scope);
    const run = runs.get(runId) ?? { id: runId, planId: randomUUID(), repository, attempt: 1, jobs: [] };
    runs.set(runId, run);
    const job = new Job(this.#nextJobId++, spec, run, clock.now());
    run.jobs.push(job);
    jobs.set(job.id, job);
    this.#unstarted.start(job);
    this.#enqueue(job);
    return job;
  }

  /** A job that has a runner ends when that runner says so. */
  cancel(job: Job): void {
    if (job.state === "completed" || job.cancelRequested) return;
    job.cancelRequested = true;
    if (job.runnerId === undefined) this.finish(job, "canceled");
    else this.#state.runners.get(job.runnerId)?.session?.send({ kind: "cancel", job });
  }

  /** The job that has this access token. */
  findByToken(token: string): Job | undefined {
    const job = this.#state.acquired.get(claimsOf(token).sub ?? "");
    return job?.accessToken === token ? job : undefined;
  }

  /** A running job that has this `GITHUB_TOKEN`. */
  findByGitHubToken(token: string): Job | undefined {
    return this.#state.acquired.values().find((job) => job.state !== "completed" && job.githubToken === token);
  }

  /** Answers 401 if there is none. */
  withToken(token: string): Job {
    return this.findByToken(token) ?? unauthorized();
  }

  /** Gives the set the oldest matching jobs, up to its capacity. */
  fill(set: ScaleSet): void {
    if (!this.#hasRoom(set)) return;
    const lanes = [...this.#lanes.values()].filter((lane) => matches(set, first(lane)));
    while (this.#hasRoom(set)) {
      const heads = lanes.filter((lane) => lane.size > 0).map(first);
      if (heads.length === 0) return;
      const oldest = heads.reduce((a, b) => (a.id < b.id ? a : b));
      this.#leaveLane(oldest);
      this.#give(set, oldest);
    }
  }

  /** Returns the ids that the set obtained. */
  acquire(set: ScaleSet, requestIds: number[]): number[] {
    const granted: number[] = [];
    for (const id of requestIds) {
      const job = set.offered.get(id);
      if (!job) continue;
      if (granted.length >= this.#state.settings.acquireLimit) {
        this.#messages.post(set, this.offer(set, job));
        continue;
      }
      set.offered.delete(id);
      granted.push(id);
      this.#assign(set, job);
    }
    return granted;
  }

  offer(set: ScaleSet, job: Job) {
    const acquireJobUrl = `/_apis/runtime/runnerscalesets/${set.id}/acquirejobs`;
    return jobMessage("JobAvailable", job, { acquireJobUrl });
  }

  /** Sends waiting jobs to idle runners. */
  pair(set: ScaleSet): void {
    while (set.waiting.size > 0 && set.idle.size > 0) {
      const job = this.#take(set.waiting);
      const runner = this.#take(set.idle);
      set.running.add(job);
      runner.state = "busy";
      runner.job = job;
      job.state = "sent";
      job.runnerId = runner.id;
      job.runnerName = runner.name;
      this.#untaken.stop(job);
      this.#unaccepted.start(job);
      runner.session?.send({ kind: "job", job });
    }
    this.#messages.recount(set);
  }

  start(job: Job): void {
    job.state = "running";
    this.#state.acquired.set(job.jobId, job);
    this.#limitTime(job);
    job.startedAt = this.#state.clock.now();
    this.#unaccepted.stop(job);
    this.#unstarted.stop(job);
    if (this.#state.settings.startedLagMs > 0) this.#unannounced.start(job);
    else this.#announceStart(job);
  }

  finish(job: Job, result: Result): void {
    if (job.state === "completed") return;
    const wasAssigned = job.state !== "offered";
    const set = this.#detach(job);
    this.#unstarted.stop(job);
    job.settle(result, this.#state.clock.now());
    if (!set) return;
    if (wasAssigned) this.#announceEnd(set, job, result);
    this.fill(set);
  }

  /** Takes back a job that has not started. The scale set sees just what it sees of a person's cancellation. */
  withdraw(job: Job): void {
    if (job.state !== "offered" && job.state !== "assigned" && job.state !== "sent") return;
    const runner: Runner | undefined = this.#state.runners.get(job.runnerId ?? 0);
    if (runner) {
      runner.job = undefined;
      runner.state = "offline";
      runner.session?.dismiss();
    }
    job.runnerId = job.runnerName = undefined;
    const { maxAssignments, stableJobId, reassignDelayMs } = this.#state.settings;
    if (job.cancelRequested || job.assignments >= maxAssignments) return this.finish(job, "canceled");

    const set = this.#detach(job);
    if (set && job.state !== "offered") this.#announceEnd(set, job, "canceled");
    job.state = "queued";
    job.scaleSetId = job.assignedAt = undefined;
    if (!stableJobId) job.jobId = randomUUID();
    if (reassignDelayMs > 0) this.#withdrawn.start(job);
    else this.#enqueue(job);
    if (set) this.fill(set);
  }

  /** In real time, as the steps take it. */
  #limitTime(job: Job): void {
    if (job.spec.timeoutMinutes === undefined) return;
    const stop = (message: string) => {
      job.annotate({ level: "failure", message });
      this.cancel(job);
    };
    try {
      const minutes = Number(evaluate(toToken(job.spec.timeoutMinutes), serverContexts(job)));
      if (!(minutes > 0)) throw new Error("The job's timeout-minutes is not a positive number.");
      const message = `The job has exceeded the maximum execution time of ${minutes} minutes.`;
      const timer = setTimeout(stop, minutes * MINUTE, message).unref();
      void job.done.then(() => clearTimeout(timer));
    } catch (error) {
      stop((error as Error).message);
    }
  }

  #enqueue(job: Job): void {
    const sets = [...this.#state.scaleSets.values()].filter((set) => this.#hasRoom(set) && matches(set, job));
    if (this.#state.settings.split === "even") sets.sort((a, b) => load(a) - load(b));
    const key = laneKey(job);
    this.#lanes.set(key, (this.#lanes.get(key) ?? new Set<Job>()).add(job));
    if (sets[0]) this.fill(sets[0]);
  }

  #leaveLane(job: Job): void {
    const key = laneKey(job);
    const lane = this.#lanes.get(key);
    if (lane?.delete(job) && lane.size === 0) this.#lanes.delete(key);
  }

  #hasRoom(set: ScaleSet): boolean {
    const { session } = set;
    const { settings, clock } = this.#state;
    if (session?.capacity === undefined) return false;
    if (session.polls.size === 0 && clock.now() - session.seenAt >= settings.capacityMemoryMs) return false;
    return !settings.honourCapacity || load(set) < session.capacity;
  }

  #give(set: ScaleSet, job: Job): void {
    job.scaleSetId = set.id;
    if (this.#state.settings.mode === "direct") return this.#assign(set, job);
    job.state = "offered";
    job.requestId = this.#nextRequestId++;
    set.offered.set(job.requestId, job);
    this.#untaken.start(job);
    this.#messages.post(set, this.offer(set, job));
    this.#messages.recount(set);
  }

  #assign(set: ScaleSet, job: Job): void {
    job.state = "assigned";
    job.assignedAt = this.#state.clock.now();
    job.assignments++;
    set.waiting.add(job);
    this.#untaken.start(job);
    this.#messages.post(set, jobMessage("JobAssigned", job));
    this.pair(set);
  }

  /** Takes the job out of wherever it is, and returns the scale set that had it. */
  #detach(job: Job): ScaleSet | undefined {
    for (const waits of [this.#untaken, this.#unaccepted, this.#withdrawn, this.#unannounced]) waits.stop(job);
    this.#leaveLane(job);
    const set = this.#state.scaleSets.get(job.scaleSetId ?? 0);
    if (!set) return undefined;
    set.offered.delete(job.requestId);
    set.waiting.delete(job);
    set.running.delete(job);
    this.#messages.recount(set);
    return set;
  }

  #take<T>(items: Set<T>): T {
    const window = this.#state.settings.pairing === "random" ? Math.min(items.size, PAIRING_WINDOW) : 1;
    const skipped = Math.floor(this.#random() * window);
    const item = items.values().drop(skipped).next().value!;
    items.delete(item);
    return item;
  }

  #announceStart(job: Job): void {
    const set = this.#state.scaleSets.get(job.scaleSetId ?? 0);
    const { runnerId, runnerName } = job;
    if (set) this.#messages.post(set, jobMessage("JobStarted", job, { runnerId, runnerName }));
  }

  #announceEnd(set: ScaleSet, job: Job, result: Result): void {
    const { runnerId = 0, runnerName = "" } = job;
    const finishTime = new Date(this.#state.clock.now()).toISOString();
    this.#messages.post(set, jobMessage("JobCompleted", job, { result, runnerId, runnerName, finishTime }));
  }
}
