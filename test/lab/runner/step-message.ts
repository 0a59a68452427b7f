// Turns a step as people write it into the form that the runner runs. GitHub does this for a workflow's steps, and the
// runner for those of a composite action.
import { randomUUID } from "node:crypto";
import type { StepSpec } from "../github/spec.ts";
import type { Reference, StepMessage } from "./protocol.ts";
import { toCondition, toToken } from "./tokens.ts";

function toReference(uses: string | undefined): Reference {
  if (uses === undefined) return { type: "script" };
  if (uses.startsWith("docker://")) return { type: "containerRegistry", image: uses.slice("docker://".length) };
  if (uses.startsWith("./")) return { type: "repository", repositoryType: "self", path: uses };
  const [, name, path, ref] = /^([^/@]+\/[^/@]+)(?:\/([^@]*))?@(.+)$/.exec(uses) ?? [];
  if (!name || !ref) throw new Error(`'${uses}' is not ./path, docker://image or owner/repo@ref.`);
  return { type: "repository", repositoryType: "GitHub", name, ref, path };
}

const optional = (value: unknown) => (value === undefined ? undefined : toToken(value));

/** Throws if `uses` has no known form. */
export function toStepMessage(step: StepSpec, index: number): StepMessage {
  const { run: script, shell, workingDirectory } = step;
  // The runner keeps a step whose name begins with two underscores out of the `steps` context.
  const name = step.id ?? `__step_${index + 1}`;
  return {
    type: "action",
    id: randomUUID(),
    name,
    contextName: name,
    reference: toReference(step.uses),
    condition: toCondition(step.if),
    displayNameToken: optional(step.name),
    inputs: optional(step.uses === undefined ? { script, shell, workingDirectory } : step.with),
    environment: optional(step.env),
    continueOnError: optional(step.continueOnError),
    timeoutInMinutes: optional(step.timeoutMinutes),
    background: step.background,
  };
}
