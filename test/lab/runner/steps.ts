// Runs a `run:` or `uses:` step. Every function here throws if its step fails.
import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { type Action, isImage, loadAction, type Stage } from "./action.ts";
import type { StepContext } from "./context.ts";
import { holds, interpolate } from "./expressions.ts";
import { invoke, type Yield } from "./invocation.ts";
import { inJobContainer, mapValues, nodeBinary } from "./layout.ts";
import { splitCommandLine, which } from "./process.ts";
import type { Env, Result, StepSpec } from "./protocol.ts";

const SHELLS: Record<string, { format: string; extension: string }> = {
  sh: { format: "-e {0}", extension: ".sh" },
  bash: { format: "--noprofile --norc -e -o pipefail {0}", extension: ".sh" },
  python: { format: "{0}", extension: ".py" },
  pwsh: { format: `-command ". '{0}'"`, extension: ".ps1" },
};

/** The job's own list of steps, or a composite action's. */
export interface Scope {
  env: Env;
  inputs: Env;
  steps: Record<string, { outputs: Env }>;
  actionPath?: string;
  /** Asks for an action's post stage to run at the job's end. */
  addPost(use: Use, condition: string): void;
}

/** One appearance of a step in a list. It lasts through an action's stages. */
export interface Use extends Yield {
  spec: StepSpec;
  scope: Scope;
  hasPost?: boolean;
}

export const stepName = (spec: StepSpec) => spec.name ?? `Run ${spec.uses ?? spec.run?.trim().split("\n")[0]}`;

function expander({ job }: StepContext, scope: Scope) {
  const variables = Object.entries(job.variables());
  const context = (prefix: string) =>
    Object.fromEntries(variables.map(([name, value]) => [name.replace(prefix, "").toLowerCase(), value]));
  const translate = job.job.container ? inJobContainer(job.paths) : (path: string) => path;
  const contexts = {
    github: { ...context("GITHUB_"), action_path: scope.actionPath && translate(scope.actionPath) },
    runner: context("RUNNER_"),
    job: { container: job.hook?.container, services: job.hook?.services },
    env: { ...job.env, ...scope.env },
    inputs: scope.inputs,
    steps: scope.steps,
  };
  return (text: string) => interpolate(text, contexts);
}

export async function runStep(step: StepContext, use: Use, stage: Stage = "main"): Promise<void> {
  const { spec, scope } = use;
  if (spec.id) scope.steps[spec.id] = { outputs: use.outputs };
  const expand = expander(step, scope);
  const own = { ...scope.env, ...mapValues(spec.env, expand) };
  const env: Env = { ...step.job.env, ...own, ...(scope.actionPath ? { GITHUB_ACTION_PATH: scope.actionPath } : {}) };
  if (spec.uses === undefined) return runScript(step, use, expand(spec.run ?? ""), env, expand);

  await step.say(`##[group]Run ${spec.uses}\n##[endgroup]`);
  const action = loadAction(step.job.paths, spec.uses);
  const inputs = mapValues({ ...action.defaults, ...spec.with }, expand);
  if (action.using === "composite") {
    return runComposite(step, use, action, { ...scope, env: own, inputs, steps: {}, actionPath: action.directory });
  }
  if (action.stages.post && !use.hasPost) scope.addPost(use, action.conditions.post);
  use.hasPost = true;

  for (const [name, value] of Object.entries(inputs)) env[`INPUT_${name.replaceAll(" ", "_").toUpperCase()}`] = value;
  for (const [name, value] of Object.entries(use.state)) env[`STATE_${name}`] = value;
  env.ACTIONS_RUNTIME_URL = `${step.job.link.identity.serverUrl}/`;
  env.ACTIONS_RUNTIME_TOKEN = "lab-runtime-token";
  if (action.using === "docker") return runContainer(step, use, action, stage, env, { ...scope, inputs });
  if (action.using !== "node20" && action.using !== "node24") {
    throw new Error(`The runner stand-in cannot run an action with 'using: ${action.using}'.`);
  }
  const script = join(action.directory, action.stages[stage] ?? "");
  const alpine = step.job.hook?.isAlpine ? "_alpine" : "";
  const node = nodeBinary(step.job.paths, action.using + alpine);
  const commandLine = step.job.job.container ? inJobContainer(step.job.paths)(script) : `"${script}"`;
  return runOnHost(step, use, node, commandLine, env, step.job.paths.workspace);
}

/** The steps' host is the job container if there is one, and else the runner's. */
function runOnHost(step: StepContext, use: Use, entryPoint: string, commandLine: string, env: Env, cwd: string) {
  const { job } = step;
  return invoke(step, use, (invocation) => {
    if (!job.job.container)
      return invocation.direct({ file: entryPoint, args: splitCommandLine(commandLine), cwd, env });
    const request = { entryPoint, commandLine, workingDirectory: cwd, addedPaths: job.addedPaths };
    const whole = { ...env, ...invocation.variables };
    return invocation.throughHook((hook, options) => hook.runScriptStep({ ...request, env: whole }, options));
  });
}

async function runScript(step: StepContext, use: Use, script: string, env: Env, expand: (text: string) => string) {
  const { paths, job } = step.job;
  const { shell, workingDirectory = "" } = use.spec;
  const [, command = "sh", customFormat] = /^\s*(\S+)\s*(.*)$/.exec(shell ?? "") ?? [];
  const format = customFormat || SHELLS[command]?.format;
  if (!format?.includes("{0}")) throw new Error(`Invalid shell option '${shell}': it needs a '{0}'.`);

  // With no `shell`, the runner's own host prefers bash, with sh's arguments. A container always gets sh.
  const path = step.job.processEnv(env).PATH;
  const entryPoint = job.container ? command : ((shell ? undefined : which("bash", path)) ?? which(command, path));
  if (!entryPoint) throw new Error(`${command}: command not found`);

  const file = join(paths.temp, randomUUID() + (SHELLS[command]?.extension ?? ""));
  writeFileSync(file, script);
  const commandLine = format.replaceAll("{0}", () => (job.container ? inJobContainer(paths)(file) : file));
  const [title, ...rest] = script.trim().split("\n");
  await step.say([`##[group]Run ${title}`, ...rest, `shell: ${entryPoint} ${format}`, "##[endgroup]"].join("\n"));
  return runOnHost(step, use, entryPoint, commandLine, env, resolve(paths.workspace, expand(workingDirectory)));
}

function runContainer(step: StepContext, use: Use, action: Action, stage: Stage, env: Env, scope: Scope) {
  const expand = expander(step, scope);
  const input = (wanted: string) => Object.entries(scope.inputs).find(([name]) => name.toLowerCase() === wanted)?.[1];
  const quoted = action.args?.map((arg) => ` "${expand(arg).replaceAll('"', '\\"')}"`).join("");
  const request = {
    image: action.image,
    dockerfile: isImage(action.image) ? undefined : join(action.directory, action.image),
    entryPoint: action.stages[stage] || input("entrypoint"),
    commandLine: quoted ?? input("args"),
  };
  return invoke(step, use, (invocation) => {
    const whole = { ...mapValues(action.env, expand), ...env, ...invocation.variables };
    return invocation.throughHook((hook, options) => hook.runContainerStep({ ...request, env: whole }, options));
  });
}

async function runComposite(step: StepContext, use: Use, action: Action, scope: Scope): Promise<void> {
  let status: Result = "succeeded";
  for (const spec of action.steps) {
    if (step.signal.aborted || !holds(spec.if, status)) continue;
    if (spec.run !== undefined && !spec.shell) throw new Error(`A step of ${use.spec.uses} has no 'shell'.`);
    try {
      await runStep(step, { spec, scope, outputs: {}, state: {} });
    } catch (error) {
      await step.report(error);
      if (!spec.continueOnError) status = "failed";
    }
  }
  Object.assign(use.outputs, mapValues(action.outputs, expander(step, scope)));
  if (status === "failed" || step.signal.aborted) throw new Error(`The action ${use.spec.uses} did not succeed.`);
}
