// What a job's steps share, and what one step has to itself.
import { randomUUID } from "node:crypto";
import { arch } from "node:os";
import { dirname, join } from "node:path";
import type { Diagnostics } from "./diagnostics.ts";
import type { Contexts } from "./expressions.ts";
import { ContainerHook } from "./hook.ts";
import type { Container } from "./hook-requests.ts";
import { JobServer } from "./job-server.ts";
import { type Layout, layout } from "./layout.ts";
import type { Env, JobMessage, Result } from "./protocol.ts";
import type { StepLog } from "./step-log.ts";
import { fromContextData } from "./tokens.ts";
import type { Assignment } from "./worker-channel.ts";

const TOKEN_VARIABLE = "system.github.token";

/** Results as expressions see them. */
export const STATUS_WORDS = { succeeded: "success", failed: "failure", canceled: "cancelled", skipped: "skipped" };

/** One step of the job's list. The steps inside a composite action share their parent's. */
export interface StepContext {
  job: JobContext;
  log: StepLog;
  signal: AbortSignal;
}

function toVariables(prefix: string, context: Record<string, unknown>): Env {
  const texts = Object.entries(context).filter(([name, value]) => name !== "token" && typeof value === "string");
  return Object.fromEntries(texts.map(([name, value]) => [prefix + name.toUpperCase(), value as string]));
}

export class JobContext {
  readonly message: JobMessage;
  readonly diagnostics: Diagnostics;
  readonly server: JobServer;
  readonly paths: Layout;
  readonly hook: ContainerHook | undefined;
  readonly trackingId = `github_${randomUUID()}`;
  readonly github: Record<string, unknown>;
  readonly runner: Env;
  readonly #sent: Contexts;
  /** The workflow's `env`, then whatever steps put in GITHUB_ENV. */
  readonly env: Env = {};
  container: Container | undefined;
  /** From GITHUB_PATH, oldest first. */
  addedPaths: string[] = [];
  status: Result = "succeeded";

  constructor({ job, root, runnerName, workFolder }: Assignment, diagnostics: Diagnostics) {
    this.message = job;
    this.diagnostics = diagnostics;
    this.server = new JobServer(job, diagnostics);
    const sent = Object.entries(job.contextData).map(([name, data]) => [name, fromContextData(data)]);
    const secrets = Object.entries(job.variables).filter(([name, { isSecret }]) => isSecret && name !== TOKEN_VARIABLE);
    this.#sent = {
      ...Object.fromEntries(sent),
      secrets: Object.fromEntries(secrets.map(([name, { value }]) => [name, value])),
    };

    const github = this.#sent.github as Env;
    const paths = layout(root, github.repository, workFolder, process.env.RUNNER_TOOL_CACHE);
    this.paths = paths;
    this.github = {
      ...github,
      job: job.variables["system.github.job"]?.value,
      token: job.variables[TOKEN_VARIABLE]?.value,
      workspace: paths.workspace,
      event_path: join(paths.workflow, "event.json"),
    };
    this.runner = {
      arch: arch().toUpperCase(),
      name: runnerName,
      os: "Linux",
      temp: paths.temp,
      tool_cache: paths.tools,
      workspace: dirname(paths.workspace),
    };
    const script = process.env.ACTIONS_RUNNER_CONTAINER_HOOKS;
    this.hook = script ? new ContainerHook(script, paths) : undefined;
  }

  /** What every expression of the job sees. */
  contexts(): Contexts {
    const { github, runner, env, hook } = this;
    const status = STATUS_WORDS[this.status];
    return {
      ...this.#sent,
      github,
      runner,
      env,
      job: { status, container: hook?.container, services: hook?.services },
    };
  }

  /** The `GITHUB_*` and `RUNNER_*` variables, with the runner's paths. */
  variables(): Env {
    return { ...toVariables("GITHUB_", this.github), ...toVariables("RUNNER_", this.runner) };
  }

  /** The whole environment of a process beside the runner: the runner's own, and then `env`. */
  processEnv(env: Env): NodeJS.ProcessEnv {
    const whole = { CI: "true", ...process.env, RUNNER_TRACKING_ID: this.trackingId, ...env, GITHUB_ACTIONS: "true" };
    const path = [...this.addedPaths.toReversed(), env.PATH ?? process.env.PATH].filter(Boolean).join(":");
    return { ...whole, PATH: path };
  }
}

/** Logs an error that fails a step. Its causes show only in the diagnostics. */
export function report({ job, log }: StepContext, error: unknown): void {
  job.diagnostics.error("StepsRunner", error);
  log.annotate("error", error instanceof Error ? error.message : String(error));
}
