import type { Flags } from "../flags.ts";
import { counted, jsonLines, print, some } from "../terminal.ts";
import { showFinding } from "../values/finding.ts";
import { readText } from "../values/read.ts";
import { validate } from "../values/validate.ts";

export async function run({ output }: Flags, files: string[]): Promise<void> {
  const { pools, mistakes } = validate(await Promise.all(files.map(readText)));
  const valid = mistakes.length === 0;
  const summary = pools.length > 0 ? `${counted(pools.length, "pool")}: ${some(pools, 10)}` : "no pool, so no job runs";
  if (output === "json") print(jsonLines({ valid, pools, mistakes }));
  else print(valid ? [`valid, with ${summary}`] : mistakes.map(showFinding));
  if (!valid) process.exitCode = 1;
}
