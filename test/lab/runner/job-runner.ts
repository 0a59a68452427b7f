// Runs one job: the order of its steps, their conditions, and cancellation.
import { randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { loadAction } from "./action.ts";
import { evaluateContainers } from "./containers.ts";
import { type JobContext, report, type StepContext } from "./context.ts";
import { isTrue } from "./diagnostics.ts";
import { evaluate, evaluateEnv, holds } from "./expressions.ts";
import { hookLaunch } from "./hook.ts";
import type { Container } from "./hook-requests.ts";
import { type Invocation, invoke, NO_HOOK } from "./invocation.ts";
import { Cancellation, killLeftovers } from "./process.ts";
import { type Annotation, type Completion, RUNNER_VERSION, type StepRecord, type StepResult } from "./protocol.ts";
import { conclude, contextsOf, nameOf, type Scope, type Use } from "./scope.ts";
import { StepLog } from "./step-log.ts";
import { runStep } from "./steps.ts";
import { resultWord } from "./worker-channel.ts";

const MINUTE = 60_000;
const SOURCE = "StepsRunner";
const SHUTDOWN =
  "The runner has received a shutdown signal. This can happen when the runner service is stopped, or a manually started runner is canceled.";

interface Planned {
  /** The runner's own steps have a name. Those of the workflow have a `use`, and then this is its prefix. */
  name: string;
  use?: Use;
  /** Only a main stage has one. */
  id?: string;
  /** With none, the step runs even after a shutdown. */
  condition?: string;
  run(step: StepContext): Promise<void> | void;
}

export class JobRunner {
  readonly #job: JobContext;
  readonly #running = new Map<AbortController, Planned>();
  /** Last in, first out. */
  readonly #posts: Planned[] = [];
  readonly #records: StepRecord[] = [];
  readonly #annotations: Annotation[] = [];
  readonly #scope: Scope = {
    env: {},
    steps: {},
    addPost: (use, condition) => void this.#posts.push(stage(use, "post", condition)),
  };
  #isShutDown = false;

  constructor(job: JobContext) {
    this.#job = job;
  }

  /** There is no drain: the job fails, and no further step runs, not even `cleanup_job` or the completed hook. */
  shutDown(): void {
    if (this.#isShutDown) return;
    this.#isShutDown = true;
    this.#job.status = "failed";
    this.#annotations.push({ level: "failure", message: SHUTDOWN });
    this.#interrupt();
  }

  cancel(): void {
    if (this.#isShutDown) return;
    this.#job.status = "canceled";
    this.#interrupt();
  }

  async run(): Promise<Completion> {
    const completion: Omit<Completion, "conclusion"> = { stepResults: this.#records, annotations: this.#annotations };
    let plan: Planned[] | undefined;
    await this.#execute({ name: "Set up job", run: async (step) => void (plan = await this.#setUp(step)) });
    if (plan) {
      const background: Promise<void>[] = [];
      for (const step of plan) {
        if (step.id && step.use?.spec.background) background.push(this.#execute(step));
        else await this.#execute(step);
      }
      await Promise.all(background);
      while (this.#posts.length > 0) await this.#execute(this.#posts.pop()!);
      await this.#execute({ name: "Complete job", run: (step) => void (completion.outputs = this.#finish(step)) });
    }
    this.#emptyTemp();
    return { ...completion, conclusion: this.#job.status };
  }

  /** Stops each running step whose condition no longer holds. */
  #interrupt(): void {
    for (const [controller, step] of this.#running) {
      if (step.condition === undefined || controller.signal.aborted || this.#mayRun(step)) continue;
      this.#job.diagnostics.info(SOURCE, "Cancel current running step.");
      controller.abort();
    }
  }

  #mayRun({ condition, use }: Planned): boolean {
    if (condition === undefined) return true;
    return !this.#isShutDown && holds(condition, this.#job.status, use ? contextsOf(this.#job, use) : {});
  }

  async #setUp(step: StepContext): Promise<Planned[]> {
    const job = this.#job;
    const { message, paths } = job;
    step.log.say(`Current runner version: '${RUNNER_VERSION}'\nRunner name: '${job.runner.name}'`);
    for (const directory of [paths.temp, paths.workspace, paths.actions, paths.tools])
      mkdirSync(directory, { recursive: true });
    this.#emptyTemp();
    for (const token of message.environmentVariables) Object.assign(job.env, evaluateEnv(token, job.contexts()));

    const { container, services, leftOut } = evaluateContainers(message, job.contexts());
    job.container = container;
    for (const name of leftOut) {
      step.log.say(`The service '${name}' will not be started because the container definition has an empty image.`);
    }
    if (!container && isTrue(process.env.ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER)) {
      throw new Error("Jobs without a job container are forbidden on this runner.");
    }
    const hasContainers = container !== undefined || Object.keys(services).length > 0;
    if (hasContainers && !job.hook) throw new Error(NO_HOOK);

    const uses = message.steps.map((spec): Use => ({ spec, scope: this.#scope, outputs: {}, state: {} }));
    const pres: Planned[] = [];
    for (const use of uses) {
      // A local action is not on the disk yet, so only a downloaded one can have a pre stage.
      const { reference } = use.spec;
      if (reference.type !== "repository" || reference.repositoryType === "self") continue;
      const { stages, conditions } = await loadAction(step, reference);
      if (stages.pre) pres.push(stage(use, "pre", conditions.pre));
    }
    const mains = uses.map(
      (use): Planned => ({
        name: "",
        use,
        id: use.spec.id,
        condition: use.spec.condition,
        run: (on) => runStep(on, use),
      }),
    );
    this.#posts.push(...jobHook("Complete runner", "completed", process.env.ACTIONS_RUNNER_HOOK_JOB_COMPLETED));
    return [
      ...jobHook("Set up runner", "started", process.env.ACTIONS_RUNNER_HOOK_JOB_STARTED),
      ...(hasContainers ? [this.#containers(services)] : []),
      ...pres,
      ...mains,
    ];
  }

  #containers(services: Record<string, Container>): Planned {
    const throughHook = (step: StepContext, call: Parameters<Invocation["throughHook"]>[0]) =>
      runOwn(step, (invocation) => invocation.throughHook(call));
    return {
      name: "Initialize containers",
      condition: "success()",
      run: (step) => {
        const run = (last: StepContext) => throughHook(last, (hook, options) => hook.cleanupJob(options));
        this.#posts.push({ name: "Stop containers", condition: "always()", run });
        return throughHook(step, (hook, options) => hook.prepareJob(this.#job.container, services, options));
      },
    };
  }

  /** Gives the job's outputs, less those that are empty or hold a secret. */
  #finish({ job, log }: StepContext): Completion["outputs"] {
    killLeftovers(job.trackingId);
    const outputs: Completion["outputs"] = {};
    const values = evaluateEnv(job.message.jobOutputs, { ...job.contexts(), steps: this.#scope.steps });
    for (const [name, value] of Object.entries(values)) {
      if (job.diagnostics.masker.finds(value))
        log.annotate("warning", `Skip output '${name}' since it may contain secret.`);
      else if (value) outputs[name] = { value };
    }
    return outputs;
  }

  /** Never rejects. */
  async #execute(planned: Planned): Promise<void> {
    const job = this.#job;
    const { use, id } = planned;
    const name = planned.name + (use ? nameOf(job, use) : "");
    const log = new StepLog(job.server, job.diagnostics.masker, id ?? randomUUID(), this.#records.length + 1, name);
    this.#records.push(log.record);
    if (planned.condition) job.diagnostics.info(SOURCE, `Processing step: DisplayName='${name}'`);

    const controller = new AbortController();
    const step = { job, log, signal: controller.signal };
    let outcome: StepResult = "skipped";
    let timer: NodeJS.Timeout | undefined;
    try {
      if (this.#mayRun(planned)) {
        if (planned.condition) job.diagnostics.info(SOURCE, "Starting the step.");
        const minutes = Number(use && evaluate(use.spec.timeoutInMinutes, contextsOf(job, use)));
        const timeOut = new Error(`The action '${name}' has timed out after ${minutes} minutes.`);
        if (minutes > 0) timer = setTimeout(() => controller.abort(timeOut), minutes * MINUTE);
        this.#running.set(controller, planned);
        await planned.run(step);
        outcome = "succeeded";
      }
    } catch (error) {
      // The hook's failure hides a cancellation or a time-out inside it, so that such a step has simply failed.
      const isStopped = error instanceof Cancellation;
      const hasTimedOut = isStopped && controller.signal.reason.name !== "AbortError";
      outcome = isStopped && !hasTimedOut ? "canceled" : "failed";
      report(step, hasTimedOut ? controller.signal.reason : error);
    }
    clearTimeout(timer);
    this.#running.delete(controller);

    const result = use ? conclude(step, use, outcome, id !== undefined) : outcome;
    if (result === "failed" && job.status === "succeeded") job.status = "failed";
    if (planned.condition)
      job.diagnostics.info(SOURCE, `Step result: ${result === "succeeded" ? "" : resultWord(result)}`);
    log.end(result);
  }

  /** Leaves what it cannot remove, such as another user's files. */
  #emptyTemp(): void {
    const { temp } = this.#job.paths;
    try {
      for (const name of readdirSync(temp)) rmSync(join(temp, name), { recursive: true, force: true });
    } catch (error) {
      this.#job.diagnostics.error("TempDirectoryManager", error);
    }
  }
}

function stage(use: Use, which: "pre" | "post", condition: string): Planned {
  return { name: which === "pre" ? "Pre " : "Post ", use, condition, run: (step) => runStep(step, use, which) };
}

/** Always beside the runner, and without the workflow's `env`. */
function jobHook(name: string, event: string, script: string | undefined): Planned[] {
  if (!script) return [];
  const run = (step: StepContext) => {
    step.log.say(`A job ${event} hook has been configured by the self-hosted runner administrator`);
    step.log.say(`##[group]Run '${script}'\n##[endgroup]`);
    const launch = hookLaunch(step.job.paths, script, step.job.processEnv({}).PATH);
    return runOwn(step, (invocation) => invocation.direct(launch));
  };
  return [{ name, condition: "always()", run }];
}

/** For the runner's own steps, which have no outputs. */
function runOwn(step: StepContext, run: (invocation: Invocation) => Promise<void>): Promise<void> {
  return invoke(step, { outputs: {}, state: {} }, run);
}
