import { Refusal } from "../../shared/runtime/errors.ts";
import type { Prepared } from "../../shared/protocol/pod-messages.ts";
import { forward } from "../forwarder/forward.ts";
import {
  ACTIONS_ENV,
  type Call,
  envOf,
  type HookContainer,
  type PrepareArgs,
  type ScriptArgs,
} from "../runner/hook-protocol.ts";
import type { AgentLine } from "../agent/line.ts";
import { ask } from "./ask-agent.ts";
import { imageName, readServiceNames } from "../runner/service-names.ts";
import { isRunnersNode } from "./step-script.ts";
import { WorkflowPod } from "./workflow-pod.ts";
import { argumentsOf, Workspace } from "./workspace.ts";

/** The containers of this runner's one job: the four commands of the container hook. */
export class Job {
  readonly #home: string;
  readonly #agent: AgentLine;
  readonly #workspace: Workspace;
  readonly #outputs = new Map<number, { call: Call; cursor: string }>();
  readonly #pod: WorkflowPod;
  #containerSteps = 0;

  constructor(home: string, agent: AgentLine) {
    this.#home = home;
    this.#agent = agent;
    this.#workspace = new Workspace(home);
    this.#pod = new WorkflowPod(agent, this.#workspace);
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
    const request = {
      job: container ? this.#workspace.request("the job container", container) : undefined,
      services: (services ?? []).map((service, index) =>
        this.#workspace.request(`the service ${titles[index]}`, service),
      ),
      serviceNames: names.length < images.length ? [...names, ...images] : names,
    };
    const { prepared, musl, ip } = await this.#pod.bringUp(request, call);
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
    const { dispatcher, prepared } = await this.#pod.forStep(call);
    if (isRunnersNode(args.entryPoint)) await this.#workspace.provide(args.entryPoint);
    const step = {
      argv: [args.entryPoint, ...argumentsOf(args)],
      env: [...ACTIONS_ENV, ...prepared.jobEnv, ...envOf(args)],
      prependPath: args.prependPath ?? [],
      workingDirectory: args.workingDirectory ?? "/",
    };
    const end = await dispatcher.run(step, call);
    if (!end) throw new Refusal(`the job container has ended, so the step has failed: ${await this.#pod.whyEnded()}`);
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
      await ask(
        this.#agent,
        "startStep",
        () => ({ step, container: { ...request, env: [...ACTIONS_ENV, ...request.env] } }),
        call,
      );
      const { exitCode, trouble } = await ask(this.#agent, "followStep", () => ({ step, cursor: output.cursor }), call);
      if (trouble) call.say(trouble);
      return exitCode < 0 || exitCode > 255 ? 1 : exitCode;
    } finally {
      this.#outputs.delete(step);
      this.#agent.tellEventually("removeStep", { step });
    }
  }

  cleanUp(): void {
    this.#pod.release();
  }
}
