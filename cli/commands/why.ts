import { findInstallation } from "../cluster/installation.ts";
import { Leader } from "../cluster/leader.ts";
import type { Flags } from "../flags.ts";
import { answerLines, why } from "../report/why.ts";
import { jsonLines, print } from "../terminal.ts";

export async function run(flags: Flags, subject: string): Promise<void> {
  const answer = why(await new Leader(await findInstallation(flags)).status(), subject);
  print(flags.output === "json" ? jsonLines(answer) : answerLines(answer));
}
