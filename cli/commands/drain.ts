import { SECOND } from "../../shared/runtime/time.ts";
import { drain, setDraining } from "../../shared/uninstall/drain.ts";
import { findInstallation, installedValues } from "../cluster/installation.ts";
import type { Flags } from "../flags.ts";
import { jsonLines, print } from "../terminal.ts";

export async function run(flags: Flags, { wait, cancel }: { wait?: number; cancel?: boolean }): Promise<void> {
  const installation = await findInstallation(flags);
  const { release } = installation;
  const named = `${release.name} in ${release.namespace}`;
  const finish = (result: object, lines: string[]) => print(flags.output === "json" ? jsonLines(result) : lines);
  if (cancel) {
    await setDraining(installation, release, false);
    return finish({ release, drained: false }, [`${named} takes jobs again`]);
  }
  const seconds = wait ?? (await installedValues(installation))?.uninstall.waitSeconds;
  if (seconds === undefined) throw new Error("the release's values cannot be read, so give --wait");
  const say = (line: string) => print([line], process.stderr);
  say(`draining ${named}; running jobs have ${seconds} s. Pools stay stopped until berth drain --cancel.`);
  const left = await drain(installation, release, seconds * SECOND, say);
  const drained = left.length === 0;
  const lines = drained ? [`${named} is drained, and can be removed`] : left.map((item) => `left over: ${item}`);
  finish({ release, drained, left }, lines);
  if (!drained) process.exitCode = 1;
}
