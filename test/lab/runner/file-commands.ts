// The files through which a step talks back: made before it, and read from the runner's own disk after it.
import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Env } from "./protocol.ts";

const PREFIXES = {
  GITHUB_PATH: "add_path_",
  GITHUB_ENV: "set_env_",
  GITHUB_OUTPUT: "set_output_",
  GITHUB_STATE: "save_state_",
  GITHUB_STEP_SUMMARY: "step_summary_",
  GITHUB_ARTIFACTS: "artifacts_",
  GITHUB_ARTIFACTS_LIST: "artifacts_list_",
};

export type CommandFiles = Record<keyof typeof PREFIXES, string>;

/** The mode is left to the umask, as the real runner leaves it: 644 unless the runner was started under another. */
export function createCommandFiles(directory: string): CommandFiles {
  mkdirSync(directory, { recursive: true });
  const id = randomUUID();
  const files = Object.entries(PREFIXES).map(([name, prefix]) => [name, join(directory, prefix + id)] as const);
  for (const [, file] of files) writeFileSync(file, "");
  return Object.fromEntries(files) as CommandFiles;
}

const lines = (file: string) => (existsSync(file) ? readFileSync(file, "utf8").split("\n") : []);

/** `name=value` lines and `name<<delimiter` blocks. */
function readPairs(file: string): Env {
  const pairs: Env = {};
  const all = lines(file);
  for (let at = 0; at < all.length; at++) {
    const line = all[at]!;
    if (line === "") continue;
    const [, name, separator, rest = ""] = /^(.+?)(=|<<)(.*)$/s.exec(line) ?? [];
    if (name === undefined) throw new Error(`Invalid format '${line}'`);
    if (separator === "=") {
      pairs[name] = rest;
      continue;
    }
    const end = all.indexOf(rest, at + 1);
    if (end < 0 || rest === "") throw new Error(`Invalid value. Matching delimiter not found '${rest}'`);
    pairs[name] = all.slice(at + 1, end).join("\n");
    at = end;
  }
  return pairs;
}

/** Throws if a file is malformed. */
export function readCommandFiles(files: CommandFiles) {
  const { NODE_OPTIONS: _blocked, ...env } = readPairs(files.GITHUB_ENV);
  return {
    env,
    paths: lines(files.GITHUB_PATH).filter(Boolean),
    outputs: readPairs(files.GITHUB_OUTPUT),
    state: readPairs(files.GITHUB_STATE),
  };
}
