// Runs one job: the order of its steps, their conditions, and cancellation.
import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isImage, isLocal, loadAction, writeActions } from "./action.ts";
import { JobContext, StepContext } from "./context.ts";
import { holds } from "./expressions.ts";
import { hookLaunch } from "./hook.ts";
import { type Invocation, invoke, NO_HOOK } from "./invocation.ts";
import type { Link } from "./link.ts";
import { killLeftovers } from "./process.ts";
import type { Env, JobMessage, Result, StepReport, StepSpec } from "./protocol.ts";
import { runStep, type Scope, stepName, type Use } from "./steps.ts";

const MINUTE = 60_000;
/** The real runner kills its worker 15 s before GitHub's cancel timeout, which counts as at least a minute. */
const windDownMs = (timeoutMs: number) => Math.max(timeoutMs, MINUTE) - 15_000;

interface Planned extends Pick<StepSpec, "id" | "if" | "continueOnError" | "timeoutMinutes" | "background"> {
  name: string;
  outputs?: Env;
  run(step: StepContext): Promise<void>;
}

export const isTrue = (value: string | undefined) => ["true", "1"].includes(value?.toLowerCase() ?? "");

export class Worker {
  readonly #context: JobContext;
  readonly #running = new Map<AbortController, Planned>();
  /** Last in, first out. */
  readonly #posts: Planned[] = [];
  #nextIndex = 0;
  #stopped = false;

  constructor(job: JobMessage, link: Link, root: string) {
    this.#context = new JobContext(job, link, root);
  }

  /** There is no drain: the job fails, and no further step runs, not even `cleanup_job` or the completed hook. */
  shutDown(): void {
    if (this.#stopped) return;
    this.#context.status = "failed";
    void this.#context.link.log("##[error]The runner has received a shutdown signal.");
    this.#stop();
  }

  async run(): Promise<Result> {
    const { job, link, paths, trackingId } = this.#context;
    const timers: NodeJS.Timeout[] = [];
    const cancel = () => {
      if (this.#stopped) return;
      this.#context.status = "canceled";
      for (const [controller, step] of this.#running) if (!holds(step.if, "canceled")) controller.abort();
      timers.push(setTimeout(() => this.#stop(), windDownMs(link.cancelTimeoutMs)));
    };
    if (link.cancelled.aborted) cancel();
    link.cancelled.addEventListener("abort", cancel);
    if (job.timeoutMinutes) timers.push(setTimeout(cancel, job.timeoutMinutes * MINUTE));

    let plan: Planned[] | undefined;
    await this.#execute({ name: "Set up job", run: async (step) => void (plan = await this.#setUp(step)) });
    if (plan) {
      const background: Promise<void>[] = [];
      for (const step of plan) {
        if (step.background) background.push(this.#execute(step));
        else await this.#execute(step);
      }
      await Promise.all(background);
      while (this.#posts.length > 0) await this.#execute(this.#posts.pop()!);
    }

    link.cancelled.removeEventListener("abort", cancel);
    for (const timer of timers) clearTimeout(timer);
    killLeftovers(trackingId);
    emptyDirectory(paths.temp);
    return this.#context.status;
  }

  #stop(): void {
    this.#stopped = true;
    for (const controller of this.#running.keys()) controller.abort();
  }

  async #setUp(step: StepContext): Promise<Planned[]> {
    const { job, paths, link, hook } = this.#context;
    await step.say(`Runner name: '${link.identity.name}'`);
    if (!job.container && isTrue(process.env.ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER)) {
      throw new Error("Jobs without a job container are forbidden on this runner.");
    }
    const { temp, workspace, actions, tools } = paths;
    for (const directory of [temp, workspace, actions, tools]) mkdirSync(directory, { recursive: true });
    emptyDirectory(temp);
    writeActions(paths, job.actions);
    writeDiagnostics(this.#context);

    const scope: Scope = {
      env: {},
      inputs: {},
      steps: {},
      addPost: (use, condition) => void this.#posts.push(stage(use, "post", condition)),
    };
    const uses = (job.steps ?? []).map((spec): Use => ({ spec, scope, outputs: {}, state: {} }));
    // Only downloaded actions are on the disk by now, so only they can have a pre stage.
    const pres = uses.flatMap((use) => {
      const name = use.spec.uses;
      const action = name && !isLocal(name) && !isImage(name) ? loadAction(paths, name) : undefined;
      return action?.stages.pre ? [stage(use, "pre", action.conditions.pre)] : [];
    });
    const mains = uses.map(
      (use): Planned => ({
        ...use.spec,
        name: stepName(use.spec),
        outputs: use.outputs,
        run: (on) => runStep(on, use),
      }),
    );
    // An unknown condition fails the job here, before any step has run.
    for (const planned of [...pres, ...mains]) holds(planned.if, "succeeded");

    const hasContainers = job.container !== undefined || Object.keys(job.services ?? {}).length > 0;
    if (hasContainers && !hook) throw new Error(NO_HOOK);
    this.#posts.push(...this.#jobHook("Complete runner", process.env.ACTIONS_RUNNER_HOOK_JOB_COMPLETED));
    return [
      ...this.#jobHook("Set up runner", process.env.ACTIONS_RUNNER_HOOK_JOB_STARTED),
      ...(hasContainers ? [this.#containers()] : []),
      ...pres,
      ...mains,
    ];
  }

  /** Always beside the runner, and without the workflow's `env`. */
  #jobHook(name: string, script: string | undefined): Planned[] {
    if (!script) return [];
    const launch = () => hookLaunch(this.#context.paths, script, this.#context.processEnv({}).PATH);
    return [{ name, if: "always()", run: (step) => runOwn(step, (invocation) => invocation.direct(launch())) }];
  }

  #containers(): Planned {
    const { job, link } = this.#context;
    const throughHook = (step: StepContext, call: Parameters<Invocation["throughHook"]>[0]) =>
      runOwn(step, (invocation) => invocation.throughHook(call));
    return {
      name: "Initialize containers",
      run: async (step) => {
        const run = (last: StepContext) => throughHook(last, (hook, options) => hook.cleanupJob(options));
        this.#posts.push({ name: "Stop containers", if: "always()", run });
        await throughHook(step, (hook, options) => hook.prepareJob(job.container, job.services, options));
        const { services } = this.#context.hook!;
        await link.send({ type: "services", services });
        for (const [name, { ports }] of Object.entries(services)) {
          await step.say(`job.services.${name}.ports: ${JSON.stringify(ports)}`);
        }
      },
    };
  }

  /** Never rejects. */
  async #execute(planned: Planned): Promise<void> {
    const context = this.#context;
    const controller = new AbortController();
    const step = new StepContext(context, this.#nextIndex++, controller.signal);
    await context.link.send({ type: "stepStarted", step: step.index, name: planned.name, id: planned.id });

    const began = performance.now();
    let outcome: StepReport["outcome"] = "skipped";
    let timedOut = false;
    const timeOut = () => {
      timedOut = true;
      controller.abort();
    };
    const timer = planned.timeoutMinutes ? setTimeout(timeOut, planned.timeoutMinutes * MINUTE) : undefined;
    try {
      if (!this.#stopped && holds(planned.if, context.status)) {
        this.#running.set(controller, planned);
        await planned.run(step);
        outcome = "succeeded";
      }
    } catch (error) {
      outcome = controller.signal.aborted && !timedOut ? "canceled" : "failed";
      await step.report(error);
      if (timedOut) await step.report(`'${planned.name}' has timed out after ${planned.timeoutMinutes} minutes.`);
    }
    clearTimeout(timer);
    this.#running.delete(controller);

    const result = outcome === "failed" && planned.continueOnError ? "succeeded" : outcome;
    if (result === "failed" && context.status === "succeeded") context.status = "failed";
    const { exitCode, hookCalls } = step;
    const ms = performance.now() - began;
    const report = { result, outcome, exitCode, hookCalls, ms, outputs: planned.outputs ?? {} };
    await context.link.send({ type: "stepEnded", step: step.index, report });
  }
}

function stage(use: Use, which: "pre" | "post", condition: string): Planned {
  const name = `${which === "pre" ? "Pre" : "Post"} ${stepName(use.spec)}`;
  const { continueOnError, timeoutMinutes } = use.spec;
  return { name, if: condition, continueOnError, timeoutMinutes, run: (step) => runStep(step, use, which) };
}

/** For the runner's own steps, which have no outputs. */
function runOwn(step: StepContext, run: (invocation: Invocation) => Promise<void>): Promise<void> {
  return invoke(step, { outputs: {}, state: {} }, run);
}

/** Leaves what it cannot remove, such as another user's files. */
function emptyDirectory(directory: string): void {
  try {
    for (const name of readdirSync(directory)) rmSync(join(directory, name), { recursive: true, force: true });
  } catch (error) {
    console.log(`Could not empty ${directory}: ${(error as Error).message}`);
  }
}

/**
 * The real worker logs its job message, and that is the only place where a hook can learn the services' names.
 * Only that part is written, as the template token that the real message holds: type 2 is a mapping, 0 a string.
 */
function writeDiagnostics({ job, paths }: JobContext): void {
  const text = (lit: string) => ({ type: 0, file: 1, line: 1, col: 1, lit });
  const mapping = (pairs: [string, object][]) => ({
    type: 2,
    map: pairs.map(([key, value]) => ({ key: text(key), value })),
  });
  const services = Object.entries(job.services ?? {});
  const tokens = services.map(([name, { image }]): [string, object] => [name, mapping([["image", text(image)]])]);
  const message = { jobDisplayName: job.name, jobServiceContainers: tokens.length > 0 ? mapping(tokens) : null };
  const now = new Date().toISOString().slice(0, 19);
  const file = join(paths.root, "_diag", `Worker_${now.replace(/[-:]/g, "").replace("T", "-")}-utc.log`);
  mkdirSync(join(paths.root, "_diag"), { recursive: true });
  writeFileSync(file, `[${now.replace("T", " ")}Z INFO Worker] Job message:\n ${JSON.stringify(message, null, 2)}\n`);
}
