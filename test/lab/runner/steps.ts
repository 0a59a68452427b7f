// Runs a `run:` or `uses:` step. Every function here throws if its step fails.
import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { type Action, loadAction, type Stage } from "./action.ts";
import { report, type StepContext } from "./context.ts";
import { type Contexts, evaluate, evaluateEnv, holds, toText } from "./expressions.ts";
import { invoke } from "./invocation.ts";
import { inJobContainer, nodeBinary } from "./layout.ts";
import { Cancellation, splitCommandLine, which } from "./process.ts";
import type { Env, Result, StepResult } from "./protocol.ts";
import { conclude, contextsOf, describe, ownEnv, type Scope, scopeContexts, type Use } from "./scope.ts";

const SHELLS: Record<string, { format: string; extension: string }> = {
  sh: { format: "-e {0}", extension: ".sh" },
  bash: { format: "--noprofile --norc -e -o pipefail {0}", extension: ".sh" },
  python: { format: "{0}", extension: ".py" },
  pwsh: { format: `-command ". '{0}'"`, extension: ".ps1" },
};

export async function runStep(step: StepContext, use: Use, stage: Stage = "main"): Promise<void> {
  const { job, log } = step;
  const { spec, scope } = use;
  const own = ownEnv(job, use);
  const contexts = contextsOf(job, use);
  const given = evaluateEnv(spec.inputs, contexts);
  const env: Env = { ...job.env, ...own, ...(scope.actionPath ? { GITHUB_ACTION_PATH: scope.actionPath } : {}) };
  if (spec.reference.type === "script") return runScript(step, use, given, env);

  log.say(stage === "post" ? "Post job cleanup." : `##[group]Run ${describe(spec.reference)}\n##[endgroup]`);
  const action = await loadAction(step, spec.reference);
  const inputs = { ...evaluateEnv(action.defaults, contexts), ...given };
  if (action.using === "composite") {
    return runComposite(step, use, action, { ...scope, env: own, inputs, steps: {}, actionPath: action.directory });
  }
  if (action.stages.post && !use.hasPost) scope.addPost(use, action.conditions.post);
  use.hasPost = true;

  for (const [name, value] of Object.entries(inputs)) env[`INPUT_${name.replaceAll(" ", "_").toUpperCase()}`] = value;
  for (const [name, value] of Object.entries(use.state)) env[`STATE_${name}`] = value;
  const [{ url, authorization, data }] = job.message.resources.endpoints;
  env.ACTIONS_RUNTIME_URL = url;
  env.ACTIONS_RUNTIME_TOKEN = authorization.parameters.AccessToken;
  env.ACTIONS_RESULTS_URL = data.ResultsServiceUrl;
  if (action.using === "docker") return runContainer(step, use, action, stage, env, { ...contexts, inputs });
  if (action.using !== "node20" && action.using !== "node24") {
    throw new Error(`The runner stand-in cannot run an action with 'using: ${action.using}'.`);
  }
  const script = join(action.directory, action.stages[stage] ?? "");
  const alpine = step.job.hook?.isAlpine ? "_alpine" : "";
  const node = nodeBinary(step.job.paths, action.using + alpine);
  const commandLine = job.container ? inJobContainer(step.job.paths)(script) : `"${script}"`;
  return runOnHost(step, use, node, commandLine, env, step.job.paths.workspace);
}

/** The steps' host is the job container if there is one, and else the runner's. */
function runOnHost(step: StepContext, use: Use, entryPoint: string, commandLine: string, env: Env, cwd: string) {
  const { job } = step;
  return invoke(step, use, (invocation) => {
    if (!job.container) return invocation.direct({ file: entryPoint, args: splitCommandLine(commandLine), cwd, env });
    const request = { entryPoint, commandLine, workingDirectory: cwd, addedPaths: job.addedPaths };
    const whole = { ...env, ...invocation.variables };
    return invocation.throughHook((hook, options) => hook.runScriptStep({ ...request, env: whole }, options));
  });
}

async function runScript(step: StepContext, use: Use, { script = "", shell, workingDirectory = "" }: Env, env: Env) {
  const { job } = step;
  const { paths } = job;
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
  step.log.say([`##[group]Run ${title}`, ...rest, `shell: ${entryPoint} ${format}`, "##[endgroup]"].join("\n"));
  return runOnHost(step, use, entryPoint, commandLine, env, resolve(paths.workspace, workingDirectory));
}

function runContainer(step: StepContext, use: Use, action: Action, stage: Stage, env: Env, contexts: Contexts) {
  const input = (wanted: string) =>
    Object.entries(contexts.inputs as Env).find(([name]) => name.toLowerCase() === wanted)?.[1];
  const args: unknown[] | null = evaluate(action.args, contexts);
  const isImage = action.image.startsWith("docker://");
  const request = {
    image: action.image,
    dockerfile: isImage ? undefined : join(action.directory, action.image),
    entryPoint: action.stages[stage] || input("entrypoint"),
    commandLine: args?.map((arg) => ` "${toText(arg).replaceAll('"', '\\"')}"`).join("") ?? input("args"),
  };
  return invoke(step, use, (invocation) => {
    const whole = { ...evaluateEnv(action.env, contexts), ...env, ...invocation.variables };
    return invocation.throughHook((hook, options) => hook.runContainerStep({ ...request, env: whole }, options));
  });
}

async function runComposite(step: StepContext, use: Use, action: Action, scope: Scope): Promise<void> {
  const { job, signal } = step;
  let status: Result = "succeeded";
  for (const spec of action.steps) {
    const inner: Use = { spec, scope, outputs: {}, state: {} };
    let outcome: StepResult = "skipped";
    try {
      if (!signal.aborted && holds(spec.condition, status, contextsOf(job, inner))) {
        await runStep(step, inner);
        outcome = "succeeded";
      }
    } catch (error) {
      if (error instanceof Cancellation) throw error;
      report(step, error);
      outcome = "failed";
    }
    if (conclude(step, inner, outcome, true) === "failed") status = "failed";
  }
  Object.assign(use.outputs, evaluateEnv(action.outputs, scopeContexts(job, scope)));
  if (status === "failed") throw new Error("A step of the composite action has failed.");
}
