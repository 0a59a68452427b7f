import { Refusal } from "../../../shared/errors.ts";
import { LINK_LIMITS } from "../../../shared/link/link.ts";
import { childScope } from "../../../shared/scope.ts";
import { MINUTE, pause, SECOND } from "../../../shared/time.ts";
import type { PodApi, Prepared, WorkflowRequest } from "../../pod-messages.ts";
import { forward } from "../forwarder/forward.ts";
import {
  ACTIONS_ENV,
  type Call,
  envOf,
  type HookContainer,
  type PrepareArgs,
  type ScriptArgs,
} from "../hook/protocol.ts";
import type { AgentLine } from "../supervisor/supervise.ts";
import { Dispatcher } from "./dispatcher.ts";
import { imageName, readServiceNames } from "./service-names.ts";
import { isRunnersNode } from "./step-script.ts";
import { argumentsOf, Workspace } from "./workspace.ts";

/** How long a pod that keeps being lost before the first step is made again. */
const REMAKE_FOR = 10 * MINUTE;
const ANNOUNCE_WITHIN = 20 * SECOND;

interface Up {
  prepared: Prepared;
  dispatcher?: Dispatcher;
  musl: boolean;
  ip?: string;
}

/** The containers of this runner's one job: the four commands of the container hook. */
export class Job {
  readonly #home: string;
  readonly #agent: AgentLine;
  readonly #workspace: Workspace;
  readonly #lifetime = childScope();
  readonly #outputs = new Map<number, { call: Call; cursor: string }>();
  /** Made ahead of the job, which keeps it off the job's critical path. */
  #nextDispatcher: Promise<Dispatcher> | undefined;
  #dispatchers = 0;
  #request: WorkflowRequest | undefined;
  #up: Up | undefined;
  #hasRunSteps = false;
  #containerSteps = 0;

  constructor(home: string, agent: AgentLine) {
    this.#home = home;
    this.#agent = agent;
    this.#workspace = new Workspace(home);
    this.#nextDispatcher = this.#newDispatcher();
    this.#nextDispatcher.catch(() => {});
    agent.onOutput = async ({ step, text, cursor }) => {
      const output = this.#outputs.get(step);
      if (!output) return;
      output.cursor = cursor;
      await output.call.write(1, Buffer.from(text));
    };
  }

  async prepare({ container, services }: PrepareArgs, call: Call): Promise<object> {
    const images = (services ?? []).map(({ image }) => imageName(image ?? ""));
    const names = images.length > 0 ? readServiceNames(this.#home) : [];
    if (names.length < images.length)
      call.say(`the services' names are not in the runner's log, so they answer to ${images.join(", ")} and localhost`);
    const titles = names.length === images.length ? names : images;
    this.#request = {
      job: container ? this.#workspace.request("the job container", container) : undefined,
      services: (services ?? []).map((service, index) =>
        this.#workspace.request(`the service ${titles[index]}`, service),
      ),
      serviceNames: names.length < images.length ? [...names, ...images] : names,
    };
    const { prepared, musl, ip } = await this.#bringUp(this.#request, call);
    for (const note of prepared.notes) call.say(note);
    // Without a job container the steps run here, and look for the services on localhost.
    const hostPort = (mapping: Prepared["ports"][number][number]) =>
      container || !ip ? mapping.host || mapping.container : forward(mapping, ip);
    const contexts = prepared.ports.map(async (mappings, index) => ({
      id: `service-${index + 1}`,
      network: "pod",
      ports: Object.fromEntries(
        await Promise.all(mappings.map(async (mapping) => [mapping.container, String(await hostPort(mapping))])),
      ),
    }));
    return {
      state: {},
      isAlpine: musl,
      context: {
        container: container ? { id: "job", network: "pod" } : undefined,
        services: await Promise.all(contexts),
      },
    };
  }

  async runScript(args: ScriptArgs, call: Call): Promise<number> {
    if (this.#request && this.#up?.dispatcher?.dead && !this.#hasRunSteps) {
      call.say(`making the job's pod again, as it was lost before the first step: ${await this.#whyEnded()}`);
      await this.#ask("release", () => null, call);
      await this.#bringUp(this.#request, call);
    }
    const { dispatcher, prepared } = this.#up ?? {};
    if (!dispatcher || !prepared) throw new Refusal("the job container did not start, so no step can run in it");
    this.#hasRunSteps = true;
    if (isRunnersNode(args.entryPoint)) await this.#workspace.provide(args.entryPoint);
    const step = {
      argv: [args.entryPoint, ...argumentsOf(args)],
      env: [...ACTIONS_ENV, ...prepared.jobEnv, ...envOf(args)],
      prependPath: args.prependPath ?? [],
      workingDirectory: args.workingDirectory ?? "/",
    };
    const end = await dispatcher.run(step, call);
    if (!end) throw new Refusal(`the job container has ended, so the step has failed: ${await this.#whyEnded()}`);
    if (end.outOfMemory) {
      call.say(
        `a process of the job was killed for lack of memory. The job container's limit is ${prepared.memoryLimit}: raise workflow.resources.limits.memory in the pool, or use a larger pool.`,
      );
    }
    return end.code;
  }

  async runContainer(args: HookContainer, call: Call): Promise<number> {
    if (!args.image) {
      throw new Refusal(
        "this action is built from a Dockerfile, which a pool with mode: kubernetes cannot do; run the job on a pool with mode: dind, or use a prebuilt docker:// image",
      );
    }
    const step = ++this.#containerSteps;
    const request = this.#workspace.request("the step's container", args);
    const output = { call, cursor: "" };
    this.#outputs.set(step, output);
    try {
      await this.#ask(
        "startStep",
        () => ({ step, container: { ...request, env: [...ACTIONS_ENV, ...request.env] } }),
        call,
      );
      const { exitCode, trouble } = await this.#ask("followStep", () => ({ step, cursor: output.cursor }), call);
      if (trouble) call.say(trouble);
      return exitCode < 0 || exitCode > 255 ? 1 : exitCode;
    } finally {
      this.#outputs.delete(step);
      this.#inBackground(this.#agent.ask("removeStep", () => ({ step }), this.#lifetime.signal));
    }
  }

  /** Nothing waits for the pod to go: the agent removes it with the runner in any case. */
  cleanUp(): void {
    this.#up?.dispatcher?.close();
    this.#inBackground(this.#agent.ask("release", () => null, this.#lifetime.signal));
  }

  #whyEnded(): Promise<string> {
    return this.#agent
      .ask("whyEnded", () => null, AbortSignal.timeout(8 * SECOND))
      .catch(() => "the agent cannot be reached to say why");
  }

  #inBackground(work: Promise<unknown>): void {
    work.catch(() => {});
  }

  #newDispatcher(): Promise<Dispatcher> {
    return Dispatcher.create(...this.#workspace.control(`steps-${++this.#dispatchers}`));
  }

  #ask<M extends keyof PodApi>(
    method: M,
    params: () => Parameters<PodApi[M]>[0],
    call: Call,
  ): Promise<ReturnType<PodApi[M]>> {
    if (Buffer.byteLength(JSON.stringify(params())) > LINK_LIMITS.messageBytes / 2) {
      throw new Refusal("the variables and arguments of a service or container step can take 1 MiB together");
    }
    this.#agent.onProgress = (line) => call.say(line);
    return this.#agent.ask(method, params, call.cancelled, (why) => call.say(`waiting: ${why}`));
  }

  async #bringUp(request: WorkflowRequest, call: Call): Promise<Up> {
    const startedAt = performance.now();
    for (let attempt = 0; ; attempt++) {
      const dispatcher = request.job && (await (this.#nextDispatcher ?? this.#newDispatcher()));
      this.#nextDispatcher = undefined;
      const [entryPoint, ...args] = dispatcher?.command ?? [];
      const result = await this.#tryPod(
        { ...request, job: request.job && { ...request.job, entryPoint, args } },
        dispatcher,
        call,
      );
      if (typeof result !== "string") return (this.#up = result);
      if (performance.now() - startedAt > REMAKE_FOR) throw new Refusal(`the job's pod keeps being lost: ${result}`);
      call.say(`making the job's pod again, as it was lost before the first step: ${result}`);
      dispatcher?.close();
      await pause(Math.min(attempt, 10) * SECOND, call.cancelled);
    }
  }

  /** Returns why, if the pod was lost. */
  async #tryPod(request: WorkflowRequest, dispatcher: Dispatcher | undefined, call: Call): Promise<Up | string> {
    const prepared = await this.#ask("prepare", () => request, call);
    const scope = childScope(call.cancelled);
    try {
      const ready = this.#ask("awaitWorkflow", () => request, { ...call, cancelled: scope.signal });
      // The dispatcher announces itself a second before the pod's status does, and only services need that status.
      const early =
        dispatcher && request.services.length === 0
          ? [dispatcher.announced.then((alive) => (alive ? undefined : ready))]
          : [];
      const readiness = await Promise.race([ready, ...early]);
      if (readiness?.lost !== undefined) return readiness.lost;
      const announced =
        dispatcher && (await Promise.race([dispatcher.announced, pause(ANNOUNCE_WITHIN, scope.signal)]));
      if (dispatcher && !announced) {
        throw new Refusal(
          "the job container runs but does not answer through the workspace; both pods must share the node's kernel, which a sandboxed runtime class prevents",
        );
      }
      return { prepared, dispatcher, musl: announced?.musl ?? false, ip: readiness?.ip };
    } finally {
      scope.abort();
    }
  }
}
