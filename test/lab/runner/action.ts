// Finds an action on the runner's disk and reads its manifest.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { parse } from "yaml";
import type { Layout } from "./layout.ts";
import type { Env, StepSpec, Work } from "./protocol.ts";

export type Stage = "pre" | "main" | "post";

export interface Action {
  directory: string;
  /** `node20`, `node24`, `composite` or `docker`. */
  using: string;
  defaults: Env;
  /** Scripts, or entry points of a container. */
  stages: Partial<Record<Stage, string>>;
  conditions: { pre: string; post: string };
  image: string;
  args: string[] | undefined;
  env: Env;
  steps: StepSpec[];
  /** A composite action's output expressions. */
  outputs: Env;
}

export const isLocal = (uses: string) => uses.startsWith("./");
export const isImage = (uses: string) => uses.startsWith("docker://");

function locate(paths: Layout, uses: string): string {
  if (isLocal(uses)) return join(paths.workspace, uses);
  const [, repository, folder = "", ref] = /^([^/@]+\/[^/@]+)(\/[^@]*)?@(.+)$/.exec(uses) ?? [];
  if (!repository || !ref) throw new Error(`'${uses}' is not ./path, docker://image or owner/repo@ref.`);
  return join(paths.actions, repository, ref, folder);
}

/** Stands for the download in "Set up job". */
export function writeActions(paths: Layout, actions: Work["actions"] = {}): void {
  for (const [uses, files] of Object.entries(actions)) {
    for (const [name, text] of Object.entries(files)) {
      const file = join(locate(paths, uses), name);
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(file, text, { mode: text.startsWith("#!") ? 0o777 : 0o666 });
    }
  }
}

function pick(map: Record<string, any> | undefined, field: string): Env {
  return Object.fromEntries(Object.entries(map ?? {}).map(([name, entry]) => [name, entry?.[field] ?? ""]));
}

function fromManifest(directory: string, { inputs, outputs, runs = {} }: any): Action {
  const isDocker = runs.using === "docker";
  return {
    directory,
    using: runs.using,
    defaults: pick(inputs, "default"),
    stages: isDocker
      ? { pre: runs["pre-entrypoint"], main: runs.entrypoint, post: runs["post-entrypoint"] }
      : { pre: runs.pre, main: runs.main, post: runs.post },
    conditions: { pre: runs["pre-if"] ?? "always()", post: runs["post-if"] ?? "always()" },
    image: runs.image ?? "",
    args: runs.args,
    env: runs.env ?? {},
    steps: (runs.steps ?? []).map((step: any) => ({
      ...step,
      workingDirectory: step["working-directory"],
      continueOnError: step["continue-on-error"] === "true",
    })),
    outputs: pick(outputs, "value"),
  };
}

/** Reads the disk on each call: an earlier step may have written a local action. */
export function loadAction(paths: Layout, uses: string): Action {
  if (isImage(uses)) return fromManifest(paths.workspace, { runs: { using: "docker", image: uses } });
  const directory = locate(paths, uses);
  const found = ["action.yml", "action.yaml", "Dockerfile"].find((name) => existsSync(join(directory, name)));
  if (found === "Dockerfile") return fromManifest(directory, { runs: { using: "docker", image: found } });
  // The failsafe schema reads every scalar as a string, which is what inputs and env values are.
  if (found)
    return fromManifest(directory, parse(readFileSync(join(directory, found), "utf8"), { schema: "failsafe" }));
  if (isLocal(uses)) throw new Error(`Can't find 'action.yml', 'action.yaml' or 'Dockerfile' under '${directory}'.`);
  throw new Error(`Unable to resolve action ${uses}: the job does not carry its files.`);
}
