// A job as a test or a workflow file gives it to the GitHub stand-in. Any text may hold `${{ }}`, for the runner.
import type { Env, Simulation } from "../runner/protocol.ts";

/** The value itself, or one whole `${{ }}` that gives it. */
type OrExpression<T> = T | string;

export interface ContainerSpec {
  image: string;
  env?: OrExpression<Env>;
  ports?: OrExpression<string[]>;
  volumes?: OrExpression<string[]>;
  options?: string;
  credentials?: OrExpression<{ username: string; password: string }>;
  /** Services only, as is `command`. */
  entrypoint?: string;
  command?: string;
}

export interface StepSpec {
  id?: string;
  name?: string;
  /** With or without `${{ }}`. Unless it calls a status function, `success()` must hold too. */
  if?: string;
  run?: string;
  shell?: string;
  workingDirectory?: string;
  uses?: string;
  with?: OrExpression<Env>;
  env?: OrExpression<Env>;
  continueOnError?: OrExpression<boolean>;
  /** The real runner drops the fraction, so less than 1 is no limit there. */
  timeoutMinutes?: OrExpression<number>;
  /** The next step starts at once, so that hook calls overlap. Awaited before the post steps. */
  background?: boolean;
}

/** What a runner needs to do a job. */
export interface Work {
  steps?: StepSpec[];
  /** A list is read in order, and each entry overrides those before it: the workflow's `env`, then the job's. */
  env?: OrExpression<Env> | OrExpression<Env>[];
  /** Text is an image's name, or an expression. */
  container?: ContainerSpec | string;
  services?: OrExpression<Record<string, ContainerSpec | string>>;
  /** GitHub cancels the job this long after a runner took it. An expression sees `contexts`. */
  timeoutMinutes?: OrExpression<number>;
  /** The `secrets` context. The runner masks each value. */
  secrets?: Env;
  /** `matrix`, `strategy`, `needs`, `vars` and `inputs`. The entries of `github` are merged over the defaults. */
  contexts?: Record<string, unknown>;
  /** The job's outputs, as expressions. */
  outputs?: Env;
  /** What a runner can download: `owner/repo@ref` → path in that repository → text. */
  actions?: Record<string, Record<string, string>>;
  /** In place of steps: be busy for `ms`, then end with `result` (by default, succeed). */
  simulate?: Simulation;
}

export interface JobSpec extends Work {
  /** A scale set must have every one of them, in any case. */
  labels: string[];
  /** Only scale sets of this scope get the job. By default, those of any scope do. */
  scope?: string;
  /** `owner/name`. By default, the scope if that is a repository, or else `shop` in it. */
  repository?: string;
  publicRepository?: boolean;
  /** The key under `jobs:`; `name` is the display name. */
  key?: string;
  name?: string;
  workflow?: string;
  eventName?: string;
  /** Jobs with one `runId` are one workflow run. By default a job is a run of its own. */
  runId?: number;
}
