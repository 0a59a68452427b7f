// The runner's directories, and how their paths look from inside a container.
import { join, resolve } from "node:path";
import type { Env } from "./protocol.ts";

export type Layout = ReturnType<typeof layout>;

/** `root` is the runner's own directory: /home/runner in the image. */
export function layout(root: string, repository = "acme/shop", workFolder = "_work", toolCache?: string) {
  const work = resolve(root, workFolder);
  const temp = join(work, "_temp");
  const name = repository.split("/").at(-1)!;
  return {
    root,
    work,
    temp,
    externals: join(root, "externals"),
    workspace: join(work, name, name),
    actions: join(work, "_actions"),
    tools: toolCache || join(work, "_tool"),
    home: join(temp, "_github_home"),
    workflow: join(temp, "_github_workflow"),
    fileCommands: join(temp, "_runner_file_commands"),
    hookResponses: join(temp, "_runner_hook_responses"),
  };
}

export const nodeBinary = (paths: Layout, runtime: string) => join(paths.externals, runtime, "bin/node");

export type Translate = (value: string) => string;

/** The first directory with which the whole value starts wins. */
function translator(directories: [runnerSide: string, containerSide: string][]): Translate {
  return (value) => {
    const match = directories.find(([from]) => value === from || value.startsWith(`${from}/`));
    return match ? match[1] + value.slice(match[0].length) : value;
  };
}

export const inJobContainer = (paths: Layout) =>
  translator([
    [paths.workflow, "/github/workflow"],
    [paths.home, "/github/home"],
    [paths.work, "/__w"],
    [paths.tools, "/__t"],
    [paths.externals, "/__e"],
  ]);

export const inStepContainer = (paths: Layout) =>
  translator([
    [paths.workspace, "/github/workspace"],
    [paths.fileCommands, "/github/file_commands"],
    [paths.workflow, "/github/workflow"],
    [paths.home, "/github/home"],
    [paths.temp, "/github/runner_temp"],
  ]);

export function mapValues(env: Env | undefined, change: (value: string) => string): Env {
  return Object.fromEntries(Object.entries(env ?? {}).map(([name, value]) => [name, change(value)]));
}
