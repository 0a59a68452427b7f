import { readFileSync, writeFileSync } from "node:fs";
import type { ContainerRequest, PortMapping, WorkflowRequest } from "../../shared/protocol/pod-messages.ts";
import { Refusal } from "../../shared/runtime/errors.ts";
import type { AgentLine } from "../agent/line.ts";
import { forward } from "../network/forward.ts";
import { parseResolvConf } from "../network/resolv-conf.ts";
import { actionArgumentsOf, argumentsOf } from "../runner/arguments.ts";
import { readDiagnostics } from "../runner/diagnostics.ts";
import {
  ACTIONS_ENV,
  type Call,
  envOf,
  type HookContainer,
  type HookRequest,
  type PrepareArgs,
  type ScriptArgs,
} from "../runner/hook-protocol.ts";
import { nameServices, serviceKeysIn } from "../runner/service-names.ts";
import { containerTrustEnv, writeTrust } from "../runner/trust.ts";
import { ask } from "./ask-agent.ts";
import { isRunnersNode } from "./step-script.ts";
import { WorkflowPod } from "./workflow-pod.ts";
import { type SharedFolder, Workspace } from "./workspace.ts";

/** The containers of this runner's one job: the four commands of the container hook. */
export class Job {
  readonly #home: string;
  readonly #agent: AgentLine;
  readonly #workspace: Workspace;
  /** Holds the pool's private CA, if it has one. */
  readonly #trust: SharedFolder | undefined;
  /** Where the output of each running container step goes, and how far it has come. */
  readonly #outputs = new Map<number, { call: Call; cursor: string }>();
  readonly #pod: WorkflowPod;
  #containerSteps = 0;

  constructor(home: string, agent: AgentLine, githubCaFile: string | undefined) {
    this.#home = home;
    this.#agent = agent;
    this.#workspace = new Workspace(home);
    this.#pod = new WorkflowPod(agent, this.#workspace);
    if (githubCaFile) {
      this.#trust = this.#workspace.control("trust");
      writeTrust(githubCaFile, this.#trust.directory);
    }
    agent.onOutput = async ({ step, text, cursor }) => {
      const output = this.#outputs.get(step);
      if (!output) return;
      output.cursor = cursor;
      await output.call.write(1, Buffer.from(text));
    };
  }

  /** Resolves with the hook's exit code. */
  async perform(request: HookRequest, call: Call): Promise<number> {
    switch (request.command) {
      case "prepare_job":
        writeFileSync(request.responseFile, JSON.stringify(await this.#prepare(request.args, call)));
        return 0;
      case "run_script_step":
        return this.#runScript(request.args, call);
      case "run_container_step":
        return this.#runContainer(request.args, call);
      case "cleanup_job":
        this.#pod.release();
        return 0;
      default:
        throw new Refusal("the runner sent a hook command that this version does not know; upgrade Berth");
    }
  }

  #workflowRequest({ container, services: given }: PrepareArgs, call: Call): WorkflowRequest {
    const services = given ?? [];
    const keys = services.length > 0 ? serviceKeysIn(readDiagnostics(this.#home, "Worker")) : [];
    const images = services.map(({ image }) => image ?? "");
    const { titles, hostNames, complete } = nameServices(keys, images);
    if (!complete) {
      call.say(
        "a service's name is masked or comes from an expression, so any name without a dot that DNS does not know leads to the services",
      );
    }
    return {
      job: container ? this.#workspace.request("the job container", container) : undefined,
      services: services.map((service, index) => this.#workspace.request(`the service ${titles[index]}`, service)),
      serviceNames: hostNames,
      resolveAnyName: complete ? undefined : parseResolvConf(readFileSync("/etc/resolv.conf", "utf8")),
    };
  }

  #trustEnv({ environmentVariables }: ScriptArgs | HookContainer): [string, string][] {
    const serverUrl = environmentVariables?.GITHUB_SERVER_URL ?? undefined;
    return this.#trust ? containerTrustEnv(this.#trust.seenAs, serverUrl) : [];
  }

  async #prepare(args: PrepareArgs, call: Call): Promise<object> {
    const { container } = args;
    const request = this.#workflowRequest(args, call);
    const { prepared, musl, ip } = await this.#pod.bringUp(request, call);
    for (const note of prepared.notes) call.say(note);
    // Without a job container the steps run here, and look for the services on localhost.
    const hostPort = (mapping: PortMapping) =>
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

  async #runScript(args: ScriptArgs, call: Call): Promise<number> {
    const { dispatcher, prepared } = await this.#pod.forStep(call);
    if (isRunnersNode(args.entryPoint)) await this.#workspace.provide(args.entryPoint);
    const step = {
      argv: [args.entryPoint, ...argumentsOf(args)],
      env: [...ACTIONS_ENV, ...prepared.jobEnv, ...envOf(args)],
      defaultEnv: this.#trustEnv(args),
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

  #stepRequest(args: HookContainer): ContainerRequest {
    const request = this.#workspace.request("the step's container", args);
    const trust = this.#trust ? [{ source: this.#trust.directory, target: this.#trust.seenAs, readOnly: true }] : [];
    return {
      ...request,
      args: actionArgumentsOf(args),
      env: [...ACTIONS_ENV, ...request.env],
      defaultEnv: this.#trustEnv(args),
      mounts: [...request.mounts, ...trust],
    };
  }

  async #runContainer(args: HookContainer, call: Call): Promise<number> {
    if (!args.image) {
      throw new Refusal(
        "this action is built from a Dockerfile, which a pool with mode: kubernetes cannot do; run the job on a pool with mode: dind, or use a prebuilt docker:// image",
      );
    }
    const step = ++this.#containerSteps;
    const container = this.#stepRequest(args);
    const output = { call, cursor: "" };
    this.#outputs.set(step, output);
    try {
      await ask(this.#agent, "startStep", () => ({ step, container }), call);
      const { exitCode, trouble } = await ask(this.#agent, "followStep", () => ({ step, cursor: output.cursor }), call);
      if (trouble) call.say(trouble);
      return exitCode < 0 || exitCode > 255 ? 1 : exitCode;
    } finally {
      this.#outputs.delete(step);
      this.#agent.tellEventually("removeStep", { step });
    }
  }
}
