import { stringify } from "yaml";
import { importArc } from "../arc/import.ts";
import type { Flags } from "../flags.ts";
import { jsonLines, print } from "../terminal.ts";
import { showFinding } from "../values/finding.ts";
import { readText } from "../values/read.ts";

async function readArgument(argument: string) {
  const [, name, file = argument] = /^([^=/\\]+)=(.+)$/.exec(argument) ?? [];
  return { ...(await readText(file)), name };
}

export async function run({ output }: Flags, files: string[], name: string | undefined): Promise<void> {
  const { values, notes, mistakes } = importArc(await Promise.all(files.map(readArgument)), name);
  print([...notes.map(showFinding), ...mistakes.map((mistake) => `error: ${showFinding(mistake)}`)], process.stderr);
  if (!values) throw new Error("nothing was imported; fix the errors above");
  // Under YAML 1.1, which Helm reads, strings such as "yes" need quotes.
  const yaml = () => stringify(values, { version: "1.1", lineWidth: 0 }).replace(/\n$/, "").split("\n");
  print(output === "json" ? jsonLines(values) : yaml());
}
