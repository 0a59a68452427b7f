// Finds an action on the runner's disk, or downloads it, and reads its manifest.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import type { StepContext } from "./context.ts";
import type { Env, Reference, StepMessage } from "./protocol.ts";
import { toStepMessage } from "./step-message.ts";
import { type Token, toCondition, toToken } from "./tokens.ts";

export type Stage = "pre" | "main" | "post";

export interface Action {
  directory: string;
  /** `node20`, `node24`, `composite` or `docker`. */
  using: string;
  defaults: Token;
  /** Scripts, or entry points of a container. */
  stages: Partial<Record<Stage, string>>;
  conditions: { pre: string; post: string };
  image: string;
  args: Token;
  env: Token;
  steps: StepMessage[];
  /** A composite action's output expressions. */
  outputs: Token;
}

type ActionReference = Exclude<Reference, { type: "script" }>;

/** Downloads a repository at its first use. */
async function locate({ job, log }: StepContext, reference: ActionReference & { type: "repository" }): Promise<string> {
  if (reference.repositoryType === "self") return join(job.paths.workspace, reference.path);
  const { name, ref, path = "" } = reference;
  const directory = join(job.paths.actions, name, ref);
  if (!existsSync(directory)) {
    const archive = await job.server.downloadAction(name, ref);
    log.say(`Download action repository '${name}@${ref}'`);
    mkdirSync(directory, { recursive: true });
    execFileSync("tar", ["-xzf", "-", "--strip-components=1", "-C", directory], { input: archive });
  }
  return join(directory, path);
}

function toCompositeStep(step: any, index: number): StepMessage {
  if (step.run !== undefined && !step.shell) throw new Error("A composite action's step has `run` and no `shell`.");
  const spec = { ...step, workingDirectory: step["working-directory"], continueOnError: step["continue-on-error"] };
  return toStepMessage(spec, index);
}

function pick(map: Record<string, any> | undefined, field: string): Env {
  return Object.fromEntries(Object.entries(map ?? {}).map(([name, entry]) => [name, entry?.[field] ?? ""]));
}

function fromManifest(directory: string, { inputs, outputs, runs = {} }: any): Action {
  const isDocker = runs.using === "docker";
  return {
    directory,
    using: runs.using,
    defaults: toToken(pick(inputs, "default")),
    stages: isDocker
      ? { pre: runs["pre-entrypoint"], main: runs.entrypoint, post: runs["post-entrypoint"] }
      : { pre: runs.pre, main: runs.main, post: runs.post },
    conditions: { pre: toCondition(runs["pre-if"] ?? "always()"), post: toCondition(runs["post-if"] ?? "always()") },
    image: runs.image ?? "",
    args: toToken(runs.args),
    env: toToken(runs.env),
    steps: (runs.steps ?? []).map(toCompositeStep),
    outputs: toToken(pick(outputs, "value")),
  };
}

/** Reads the disk on each call: an earlier step may have written a local action. */
export async function loadAction(step: StepContext, reference: ActionReference): Promise<Action> {
  if (reference.type === "containerRegistry") {
    return fromManifest(step.job.paths.workspace, { runs: { using: "docker", image: `docker://${reference.image}` } });
  }
  const directory = await locate(step, reference);
  const found = ["action.yml", "action.yaml", "Dockerfile"].find((name) => existsSync(join(directory, name)));
  if (found === "Dockerfile") return fromManifest(directory, { runs: { using: "docker", image: found } });
  // The failsafe schema reads every scalar as a string, which is what inputs and env values are.
  if (found)
    return fromManifest(directory, parse(readFileSync(join(directory, found), "utf8"), { schema: "failsafe" }));
  throw new Error(`Can't find 'action.yml', 'action.yaml' or 'Dockerfile' under '${directory}'.`);
}
