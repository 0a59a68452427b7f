// A step among its neighbours: what its expressions see, what it is called, and what it leaves for later steps.
import { type JobContext, report, STATUS_WORDS, type StepContext } from "./context.ts";
import { type Contexts, evaluate, evaluateEnv, toText } from "./expressions.ts";
import type { Yield } from "./invocation.ts";
import type { Env, Reference, StepMessage, StepResult } from "./protocol.ts";

/** The job's own list of steps, or a composite action's. */
export interface Scope {
  env: Env;
  steps: Record<string, { outputs: Env; outcome: string; conclusion: string }>;
  /** Of a composite action, as is `actionPath`. */
  inputs?: Env;
  actionPath?: string;
  /** Asks for an action's post stage to run at the job's end. */
  addPost(use: Use, condition: string): void;
}

/** One appearance of a step in a list. It lasts through an action's stages. */
export interface Use extends Yield {
  spec: StepMessage;
  scope: Scope;
  hasPost?: boolean;
}

export function scopeContexts(job: JobContext, { env, steps, inputs, actionPath }: Scope): Contexts {
  const github = { ...job.github, action_path: actionPath };
  return { ...job.contexts(), github, env: { ...job.env, ...env }, steps, ...(inputs && { inputs }) };
}

/** The step's `env`, over that of the composite action around it. */
export function ownEnv(job: JobContext, { spec, scope }: Use): Env {
  return { ...scope.env, ...evaluateEnv(spec.environment, scopeContexts(job, scope)) };
}

export const contextsOf = (job: JobContext, use: Use): Contexts =>
  scopeContexts(job, { ...use.scope, env: ownEnv(job, use) });

export function describe(reference: Exclude<Reference, { type: "script" }>): string {
  if (reference.type === "containerRegistry") return reference.image;
  if (reference.repositoryType === "self") return reference.path;
  return `${[reference.name, reference.path].filter(Boolean).join("/")}@${reference.ref}`;
}

export function nameOf(job: JobContext, use: Use): string {
  const { displayNameToken, reference, inputs, name } = use.spec;
  try {
    if (displayNameToken) return toText(evaluate(displayNameToken, contextsOf(job, use)));
    if (reference.type !== "script") return `Run ${describe(reference)}`;
    return `Run ${evaluateEnv(inputs, contextsOf(job, use)).script?.trim().split("\n")[0]}`;
  } catch {
    // The step fails with this error when it runs.
    return name;
  }
}

/** Applies `continue-on-error`. The result of a main stage enters the `steps` context. */
export function conclude(step: StepContext, use: Use, outcome: StepResult, isMain: boolean): StepResult {
  const { spec, scope, outputs } = use;
  let result = outcome;
  try {
    const mayFail = () => toText(evaluate(spec.continueOnError, contextsOf(step.job, use))) === "true";
    if (outcome === "failed" && spec.continueOnError && mayFail()) result = "succeeded";
  } catch (error) {
    report(step, error);
  }
  if (isMain && !spec.contextName.startsWith("__")) {
    scope.steps[spec.contextName] = { outputs, outcome: STATUS_WORDS[outcome], conclusion: STATUS_WORDS[result] };
  }
  return result;
}
