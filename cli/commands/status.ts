import { messageOf } from "../../shared/runtime/errors.ts";
import { pause, SECOND } from "../../shared/runtime/time.ts";
import { findInstallation } from "../cluster/installation.ts";
import { Leader } from "../cluster/leader.ts";
import type { Flags } from "../flags.ts";
import { statusLines } from "../report/status.ts";
import { jsonLines, print } from "../terminal.ts";

/** Under the server's keep-alive time, so that one port-forward serves the whole watch. */
const PERIOD = 2 * SECOND;

function redraw(lines: string[]): void {
  const { stdout } = process;
  let rows = 0;
  const fitting: string[] = [];
  for (const line of lines) {
    rows += Math.ceil((line.length || 1) / stdout.columns);
    if (rows < stdout.rows) fitting.push(line);
  }
  stdout.cursorTo(0, 0);
  stdout.clearScreenDown();
  print(fitting);
}

/** A terminal is redrawn. A pipe gets each new state, and failures go to stderr. */
async function follow(read: () => Promise<string[]>, onScreen: boolean): Promise<never> {
  let shown = "";
  for (;;) {
    const { lines, stream } = await read().then(
      (state) => ({ lines: onScreen ? state : [...state, ""], stream: process.stdout }),
      (error: unknown) => ({ lines: [`berth: ${messageOf(error)}; trying again`], stream: process.stderr }),
    );
    if (onScreen) redraw(lines);
    else if (lines.join("\n") !== shown) print(lines, stream);
    shown = lines.join("\n");
    await pause(PERIOD);
  }
}

export async function run(flags: Flags, watch: boolean): Promise<void> {
  const installation = await findInstallation(flags);
  const leader = new Leader(installation);
  const asJson = flags.output === "json";
  const read = async () => {
    const status = await leader.status();
    return asJson ? jsonLines(status) : statusLines(status, installation.release, flags.output === "wide");
  };
  if (watch) await follow(read, !asJson && process.stdout.rows > 0);
  else print(await read());
}
