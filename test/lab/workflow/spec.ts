// Turns the parts of a job that the runner evaluates into a `JobSpec`. Their expressions stay as they are written.
import type { StepSpec, Work } from "../github/index.ts";
import { toText } from "../runner/expressions.ts";
import type { Definition } from "./read.ts";

/** Where the runner expects text, YAML's numbers, booleans and nulls become text, at any depth. */
function asText(value: unknown): any {
  if (value === undefined) return undefined;
  if (Array.isArray(value)) return value.map(asText);
  if (typeof value !== "object" || value === null) return toText(value);
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, asText(inner)]));
}

function toStep(given: Definition, defaults: Definition): StepSpec {
  const step = asText(given.run === undefined ? given : { ...defaults, ...given });
  return {
    id: step.id,
    name: step.name,
    if: step.if || undefined,
    run: step.run,
    shell: step.shell,
    workingDirectory: step["working-directory"],
    uses: step.uses,
    with: step.with,
    env: step.env,
    continueOnError: given["continue-on-error"],
    timeoutMinutes: given["timeout-minutes"],
    background: given.background,
  };
}

export function workOf(root: Definition, job: Definition): Work {
  const defaults = { ...root.defaults?.run, ...job.defaults?.run };
  return {
    env: asText([root.env ?? {}, job.env ?? {}]),
    container: asText(job.container) || undefined,
    services: asText(job.services),
    steps: job.steps.map((step: Definition) => toStep(step, defaults)),
    outputs: asText(job.outputs),
  };
}
