// What a job's steps share, and what one step accumulates.
import { randomUUID } from "node:crypto";
import { arch } from "node:os";
import { dirname, join } from "node:path";
import { ContainerHook } from "./hook.ts";
import { type Layout, layout } from "./layout.ts";
import type { Link } from "./link.ts";
import { mask, type OutputTarget } from "./output.ts";
import type { Env, HookCall, JobMessage, Result } from "./protocol.ts";

export class JobContext {
  readonly job: JobMessage;
  readonly link: Link;
  readonly paths: Layout;
  readonly hook: ContainerHook | undefined;
  readonly trackingId = `github_${randomUUID()}`;
  readonly masks = new Set<string>();
  /** The workflow's `env`, then whatever steps put in GITHUB_ENV. */
  readonly env: Env;
  /** From GITHUB_PATH, oldest first. */
  addedPaths: string[] = [];
  status: Result = "succeeded";

  constructor(job: JobMessage, link: Link, root: string) {
    this.job = job;
    this.link = link;
    this.paths = layout(root, job.repository, link.identity.workFolder, process.env.RUNNER_TOOL_CACHE);
    const script = process.env.ACTIONS_RUNNER_CONTAINER_HOOKS;
    this.hook = script ? new ContainerHook(script, this.paths) : undefined;
    this.env = { ...job.env };
  }

  /** The `GITHUB_*` and `RUNNER_*` variables, with the runner's paths. */
  variables(): Env {
    const { job, paths } = this;
    const { serverUrl, name } = this.link.identity;
    return {
      GITHUB_ACTOR: "lab",
      GITHUB_API_URL: `${serverUrl}/api/v3`,
      GITHUB_EVENT_NAME: job.eventName,
      GITHUB_EVENT_PATH: join(paths.workflow, "event.json"),
      GITHUB_JOB: job.key,
      GITHUB_REF: "refs/heads/main",
      GITHUB_REF_NAME: "main",
      GITHUB_REPOSITORY: job.repository,
      GITHUB_REPOSITORY_OWNER: dirname(job.repository),
      GITHUB_RUN_ATTEMPT: String(job.runAttempt),
      GITHUB_RUN_ID: String(job.runId),
      GITHUB_RUN_NUMBER: "1",
      GITHUB_SERVER_URL: serverUrl,
      GITHUB_SHA: "0".repeat(40),
      GITHUB_WORKFLOW: job.workflow,
      GITHUB_WORKFLOW_REF: `${job.repository}/.github/workflows/${job.workflow}.yml@refs/heads/main`,
      GITHUB_WORKSPACE: paths.workspace,
      RUNNER_ARCH: arch().toUpperCase(),
      RUNNER_ENVIRONMENT: "self-hosted",
      RUNNER_NAME: name,
      RUNNER_OS: "Linux",
      RUNNER_TEMP: paths.temp,
      RUNNER_TOOL_CACHE: paths.tools,
      RUNNER_WORKSPACE: dirname(paths.workspace),
    };
  }

  /** The whole environment of a process beside the runner: the runner's own, and then `env`. */
  processEnv(env: Env): NodeJS.ProcessEnv {
    const whole = { CI: "true", ...process.env, RUNNER_TRACKING_ID: this.trackingId, ...env, GITHUB_ACTIONS: "true" };
    const path = [...this.addedPaths.toReversed(), env.PATH ?? process.env.PATH].filter(Boolean).join(":");
    return { ...whole, PATH: path };
  }
}

/** One step of the job's list. The steps inside a composite action share their parent's. */
export class StepContext {
  readonly job: JobContext;
  readonly index: number;
  readonly signal: AbortSignal;
  readonly hookCalls: HookCall[] = [];
  exitCode: number | null | undefined;

  constructor(job: JobContext, index: number, signal: AbortSignal) {
    this.job = job;
    this.index = index;
    this.signal = signal;
  }

  /** Adds the runner's own line to the log. */
  say(line: string): Promise<void> {
    return this.#note(`${line}\n`);
  }

  /** Logs an error after its causes. */
  async report(error: unknown): Promise<void> {
    if (error instanceof Error && error.cause) await this.report(error.cause);
    await this.say(`##[error]${error instanceof Error ? error.message : String(error)}`);
  }

  target(effects: Pick<OutputTarget, "setOutput" | "saveState" | "fail">): OutputTarget {
    return {
      ...effects,
      masks: this.job.masks,
      note: (text) => this.#note(text),
      output: (bytes) => this.job.link.output(this.index, bytes),
    };
  }

  #note(text: string): Promise<void> {
    return this.job.link.send({ type: "note", step: this.index, text: mask(text, this.job.masks) });
  }
}
