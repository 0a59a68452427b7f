import { randomUUID } from "node:crypto";
import type { JobMessage, Result, ServiceContexts } from "../runner/protocol.ts";
import { BoundedText, type Step } from "./log.ts";
import type { JobSpec } from "./spec.ts";

/** `offered` is GHES's; `sent` lasts from the choice of a runner until that runner takes the job. */
export type JobState = "queued" | "offered" | "assigned" | "sent" | "running" | "completed";

export interface Run {
  id: number;
  repository: string;
  attempt: number;
  /** Of every attempt. */
  jobs: Job[];
}

export class Job {
  /** The REST id, which no queue message shows. */
  readonly id: number;
  /** The id in queue messages. */
  jobId: string = randomUUID();
  /** 0 unless the job was offered. */
  requestId = 0;
  readonly spec: JobSpec;
  readonly name: string;
  readonly run: Run;
  readonly attempt: number;
  /** The job that a re-run made of this one. */
  rerun: Job | undefined;
  state: JobState = "queued";
  result: Result | undefined;
  cancelRequested = false;
  /** The job failed because its runner's lease ended. */
  lost = false;
  /** How often it was assigned to a scale set. */
  assignments = 0;
  scaleSetId: number | undefined;
  runnerId: number | undefined;
  runnerName: string | undefined;
  readonly queuedAt: number;
  assignedAt: number | undefined;
  startedAt: number | undefined;
  finishedAt: number | undefined;
  /** In the order they began, the runner's own ("Set up job", "Initialize containers"…) included. */
  readonly steps: Step[] = [];
  /** The `job.services` context, as the container hook reported it. */
  services: ServiceContexts = {};
  readonly #log = new BoundedText();
  readonly #done = Promise.withResolvers<Job>();
  readonly #followers = new Set<(bytes: Buffer) => void>();

  constructor(id: number, spec: JobSpec, run: Run, now: number) {
    this.id = id;
    this.spec = spec;
    this.name = spec.name ?? spec.key ?? "job";
    this.run = run;
    this.attempt = run.attempt;
    this.queuedAt = now;
  }

  /** Resolves when the job is completed, whatever its result. */
  get done(): Promise<Job> {
    return this.#done.promise;
  }

  /** The head and the tail of the whole log. */
  get log(): string {
    return this.#log.toString();
  }

  /** The first step with this id or name. Throws if there is none. */
  step(idOrName: string): Step {
    const step = this.steps.find(({ id, name }) => id === idOrName || name === idOrName);
    if (!step) throw new Error(`No step "${idOrName}" among: ${this.steps.map(({ name }) => name).join(", ")}`);
    return step;
  }

  /** Passes on all further log text, until the returned function is called. */
  follow(follower: (bytes: Buffer) => void): () => void {
    this.#followers.add(follower);
    return () => void this.#followers.delete(follower);
  }

  append(bytes: Buffer): void {
    this.#log.append(bytes);
    for (const follower of this.#followers) follower(bytes);
  }

  settle(result: Result, now: number): void {
    this.state = "completed";
    this.result = result;
    this.finishedAt = now;
    this.#done.resolve(this);
  }

  toMessage(): JobMessage {
    return {
      ...(this.spec as object),
      id: this.id,
      name: this.name,
      key: this.spec.key ?? "job",
      repository: this.run.repository,
      workflow: this.spec.workflow ?? "ci",
      eventName: this.spec.eventName ?? "push",
      runId: this.run.id,
      runAttempt: this.attempt,
    };
  }

  /** Without the log and the steps. */
  toJSON() {
    const { id, jobId, name, attempt, state, result, lost, assignments, scaleSetId, runnerId, runnerName } = this;
    const { queuedAt, assignedAt, startedAt, finishedAt, services } = this;
    return {
      ...{ id, jobId, name, attempt, state, result, lost, assignments, scaleSetId, runnerId, runnerName },
      ...{ queuedAt, assignedAt, startedAt, finishedAt, services, labels: this.spec.labels, runId: this.run.id },
    };
  }
}
