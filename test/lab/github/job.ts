import { randomUUID } from "node:crypto";
import { type Annotation, type Completion, type Env, type Result, unsignedJwt } from "../runner/protocol.ts";
import { toBytes } from "./log.ts";
import { Step } from "./step.ts";
import type { JobSpec } from "./spec.ts";

/** `offered` is GHES's; `sent` lasts from the choice of a runner until that runner takes the job. */
export type JobState = "queued" | "offered" | "assigned" | "sent" | "running" | "completed";

export interface Run {
  id: number;
  /** The run's id at the runner and in the results service. */
  planId: string;
  repository: string;
  attempt: number;
  /** Of every attempt. */
  jobs: Job[];
}

function toLine({ level, message }: Annotation): string {
  return `##[${level.toLowerCase().replace("failure", "error")}]${message}`;
}

export class Job {
  /** The REST id, which no queue message shows. */
  readonly id: number;
  /** The id in queue messages and at the runner. */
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
  /** When a runner took it. */
  startedAt: number | undefined;
  finishedAt: number | undefined;
  outputs: Env = {};
  /** By the runner's id for each. */
  readonly #steps = new Map<string, Step>();
  /** Those of no step: the runner's, and GitHub's own. */
  readonly #annotations: Annotation[] = [];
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

  get githubToken(): string {
    return `ghs_${this.jobId.replaceAll("-", "")}`;
  }

  /** What the runner shows to the run service and the results service. Actions read the two ids from it. */
  get accessToken(): string {
    return unsignedJwt({ sub: this.jobId, scp: `Actions.Results:${this.run.planId}:${this.jobId}` });
  }

  /** Those that have begun or were skipped, in order, with the runner's own such as "Set up job". */
  get steps(): Step[] {
    return [...this.#steps.values()].filter((step) => step.hasBegun).sort((a, b) => a.number - b.number);
  }

  /** When the first of the workflow's own steps began, on the runner's clock. */
  get firstStepAt(): number | undefined {
    return this.steps.find((step) => step.isInWorkflow && step.result !== "skipped")?.startedAt;
  }

  /** The head and the tail of each step's log, and then the job's own annotations. */
  get log(): string {
    return this.steps.map((step) => step.log).join("") + toBytes(this.#annotations.map(toLine)).toString();
  }

  /** Those of the steps, and then the job's own. The runner sends them when it completes the job. */
  get annotations(): { level: string; message: string }[] {
    const all = [...this.steps.flatMap((step) => step.annotations), ...this.#annotations];
    return all.map(({ level, message }) => ({ level: level.toLowerCase(), message }));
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

  /** The step that the runner knows by this id. It is made at its first mention. */
  stepWith(externalId: string): Step {
    const step = this.#steps.get(externalId) ?? new Step((lines) => this.#show(lines));
    this.#steps.set(externalId, step);
    return step;
  }

  expectStep(externalId: string, id: string | undefined): void {
    Object.assign(this.stepWith(externalId), { id, isInWorkflow: true });
  }

  annotate(annotation: Annotation): void {
    this.#annotations.push(annotation);
    this.#show([toLine(annotation)]);
  }

  record({ outputs = {}, stepResults = [], annotations = [] }: Completion): void {
    this.outputs = Object.fromEntries(Object.entries(outputs).map(([name, { value }]) => [name, value]));
    for (const record of stepResults) this.stepWith(record.external_id).update(record);
    for (const annotation of annotations) this.annotate(annotation);
  }

  settle(result: Result, now: number): void {
    this.state = "completed";
    this.result = result;
    this.finishedAt = now;
    this.#done.resolve(this);
  }

  #show(lines: string[]): void {
    if (lines.length > 0) for (const follower of this.#followers) follower(toBytes(lines));
  }

  /** Without the log and the steps. */
  toJSON() {
    const { id, jobId, name, attempt, state, result, lost, assignments, scaleSetId, runnerId, runnerName } = this;
    const { queuedAt, assignedAt, startedAt, firstStepAt, finishedAt, outputs } = this;
    return {
      ...{ id, jobId, name, attempt, state, result, lost, assignments, scaleSetId, runnerId, runnerName },
      ...{
        queuedAt,
        assignedAt,
        startedAt,
        firstStepAt,
        finishedAt,
        outputs,
        labels: this.spec.labels,
        runId: this.run.id,
      },
    };
  }
}
