// Calls a container hook as the real runner does.
import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { extname, join } from "node:path";
import {
  type Container,
  type ContainerStep,
  containerStepArgs,
  prepareJobArgs,
  type ScriptStep,
  scriptStepArgs,
} from "./hook-requests.ts";
import { type Layout, nodeBinary } from "./layout.ts";
import { type OutputReader, runProcess, splitCommandLine, which } from "./process.ts";
import type { Env } from "./protocol.ts";

export interface CallOptions {
  /** The hook's whole environment. */
  env: NodeJS.ProcessEnv;
  read: OutputReader;
  signal: AbortSignal;
  /** Told of a hook that exits by itself, with a code other than 0. */
  onFailure(exitCode: number): void;
}

/** Every failure of a hook call, a cancellation or a time-out too. The step's log shows only this message. */
class HookError extends Error {
  constructor(cause: unknown) {
    const blame = "Executing the custom container implementation failed.";
    super(`${blame} Please contact your self hosted runner administrator.`, { cause });
  }
}

/** How the runner starts a container hook or a job hook. The path is not quoted, so a space breaks it. */
export function hookLaunch(paths: Layout, script: string, path: string | undefined): { file: string; args: string[] } {
  if (!existsSync(script)) throw new Error(`File not found at '${script}'.`);
  const args = splitCommandLine(script);
  const extension = extname(script);
  if (extension === ".js") return { file: nodeBinary(paths, "node20"), args };
  if (extension === ".sh") {
    const bash = which("bash", path);
    return bash
      ? { file: bash, args: ["--noprofile", "--norc", "-e", "-o", "pipefail", ...args] }
      : { file: "sh", args: ["-e", ...args] };
  }
  if (extension === ".ps1") return { file: "pwsh", args: ["-command", `. '${script}'`] };
  throw new Error(`'${script}' must end in .js, .sh or .ps1.`);
}

const isObject = (value: unknown) => typeof value === "object" && value !== null && !Array.isArray(value);

function parseResponse(text: string): any {
  const response = text.trim() ? JSON.parse(text.replace(/^\uFEFF/, "")) : null;
  if (response !== null && !isObject(response)) throw new Error("The hook's response is not an object.");
  if (!isObject(response?.state ?? {})) throw new Error("The hook's 'state' is not an object.");
  return response;
}

/** One job's dealings with the hook. Each method starts one process, and throws if the call fails. */
export class ContainerHook {
  readonly script: string;
  readonly #paths: Layout;
  state: object | null = null;
  isAlpine = false;
  container: { id?: string; network?: string } = {};
  services: Record<string, { id: string | null; network: string | null; ports: Env }> = {};

  constructor(script: string, paths: Layout) {
    this.script = script;
    this.#paths = paths;
  }

  async prepareJob(
    job: Container | undefined,
    services: Record<string, Container>,
    options: CallOptions,
  ): Promise<void> {
    const { workspace, actions, tools, home, workflow } = this.#paths;
    const needed = [workspace, actions, tools, ...(job ? [home, workflow] : [])];
    for (const directory of needed) mkdirSync(directory, { recursive: true });
    const args = prepareJobArgs(this.#paths, job, Object.values(services), process.env);
    const response = await this.#call("prepare_job", args, options, (response) => {
      if (!response) throw new Error("The hook wrote no response to prepare_job.");
      if (job && typeof response.isAlpine !== "boolean") throw new Error("The hook's response lacks 'isAlpine'.");
    });
    this.isAlpine = job !== undefined && response.isAlpine;
    if (response.context) this.#readContext(response.context, job !== undefined, Object.keys(services));
  }

  async runScriptStep(step: ScriptStep, options: CallOptions): Promise<void> {
    await this.#call("run_script_step", scriptStepArgs(this.#paths, step), options);
  }

  async runContainerStep(step: ContainerStep, options: CallOptions): Promise<void> {
    mkdirSync(this.#paths.home, { recursive: true });
    await this.#call("run_container_step", containerStepArgs(this.#paths, step, process.env), options);
  }

  async cleanupJob(options: CallOptions): Promise<void> {
    await this.#call("cleanup_job", {}, options);
  }

  async #call(command: string, args: object, options: CallOptions, check?: (response: any) => void) {
    const { env, read, signal } = options;
    try {
      const launch = hookLaunch(this.#paths, this.script, env.PATH);
      const responseFile = join(this.#paths.hookResponses, `${randomUUID()}.json`);
      mkdirSync(this.#paths.hookResponses, { recursive: true });
      writeFileSync(responseFile, "");
      const stdin = `${JSON.stringify({ command, responseFile, args, state: this.state })}\n`;
      const exitCode = await runProcess({ ...launch, cwd: this.#paths.workspace, env, stdin, read, signal });
      if (exitCode !== 0) {
        options.onFailure(exitCode);
        throw new Error(
          `The hook script at '${this.script}' running command '${command}' did not execute successfully`,
        );
      }

      const response = existsSync(responseFile) ? parseResponse(readFileSync(responseFile, "utf8")) : null;
      rmSync(responseFile, { force: true });
      check?.(response);
      this.state = response?.state ?? this.state;
      return response;
    } catch (cause) {
      throw new HookError(cause);
    }
  }

  /** Throws wherever the real runner would. */
  #readContext(context: any, hasJobContainer: boolean, names: string[]): void {
    const { id, network } = context.container ?? {};
    if (!hasJobContainer && (id ?? network ?? null) !== null) {
      throw new Error("The hook's response describes a job container, but the job has none.");
    }
    this.container = { id, network };
    const { services = [] } = context;
    if (!Array.isArray(services)) throw new Error("The hook's 'context.services' is not an array.");
    for (const [position, service] of services.entries()) {
      const name = names[position];
      if (name === undefined) throw new Error("The hook's response has more services than the job.");
      if (!isObject(service?.ports)) throw new Error(`The hook's response has no 'ports' for the service ${name}.`);
      const ports = Object.fromEntries(Object.entries(service.ports).map(([from, to]) => [from, String(to)]));
      this.services[name] = { id: service.id ?? null, network: service.network ?? null, ports };
    }
  }
}
