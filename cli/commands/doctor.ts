import { findInstallation } from "../cluster/installation.ts";
import { checkLines } from "../doctor/check.ts";
import { diagnose } from "../doctor/diagnose.ts";
import { gatherFacts } from "../doctor/facts.ts";
import type { Flags } from "../flags.ts";
import { jsonLines, print } from "../terminal.ts";

export async function run(flags: Flags): Promise<void> {
  const checks = diagnose(await gatherFacts(await findInstallation(flags)));
  const healthy = checks.every(({ verdict }) => verdict !== "fail");
  print(flags.output === "json" ? jsonLines({ healthy, checks }) : checkLines(checks));
  if (!healthy) process.exitCode = 1;
}
