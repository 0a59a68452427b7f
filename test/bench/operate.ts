// What an operator waits for: an install until its first job, and the `berth` command.
import { join } from "node:path";
import { ROOT, run } from "../lab/admin.ts";
import { Real } from "../lab/real.ts";
import { labValues } from "../lab/release.ts";
import { checkSucceeded, GITHUB, waitOf } from "./github.ts";
import { arcVersion, installArc } from "./peers/arc.ts";
import { ended, loadArcImage } from "./real/lab.ts";
import { BERTH, FLOOR, type Recorder, say } from "./result.ts";
import { timed, turns } from "./stats.ts";

const COMMAND = join(ROOT, "dist/cli/berth.js");
const RUNS = 9;

const poolsOf = (count: number, first: string) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [index === 0 ? first : `pool-${index}`, {}]));

/** The job is queued first, so its wait runs from the first `helm install` to its start. */
async function firstJobMs(real: Real, label: string, install: () => Promise<unknown>): Promise<number> {
  const job = real.queue(label, ["true"]);
  await Promise.all([install(), ended(job)]);
  checkSucceeded(job);
  return waitOf(job);
}

async function timeCommand(recorder: Recorder, real: Real, pools: number): Promise<void> {
  const input = JSON.stringify(labValues(real.github.url, { pools: poolsOf(pools, "first") }));
  const berth = (...args: string[]) => run("node", [COMMAND, ...args], { input, env: real.admin.env });
  const commands = {
    version: () => berth("--version"),
    validate: () => berth("validate", "-"),
    status: () => berth("status"),
    doctor: () => berth("doctor"),
  };
  for (const [name, command] of Object.entries(commands)) {
    for (const [side] of turns([BERTH, FLOOR], RUNS)) {
      const ms = await timed(side === BERTH ? command : () => run("node", ["-e", ""]));
      recorder.add(`${name}With${pools}`, "ms", side, ms);
    }
  }
}

export async function operate(recorder: Recorder, { rounds, arc }: { rounds: number; arc?: string }): Promise<void> {
  await run("node", [join(ROOT, "deploy/build.ts"), "cli"]);
  for (const pools of [1, 50]) {
    for (let round = 0; round < rounds; round++) {
      const name = `berth-${pools}-${round}`;
      const real = await Real.start(name, GITHUB);
      const ms = await firstJobMs(real, name, () => real.install({ pools: poolsOf(pools, name) }));
      recorder.add(`installWith${pools}`, "ms", BERTH, ms);
      say(`${name}: ${ms} ms`);
      if (round === 0) await timeCommand(recorder, real, pools);
      await real.stop();
    }
  }
  if (!arc) return;
  recorder.settings.arc = { version: arcVersion(arc) };
  await loadArcImage(arc);
  const real = await Real.start("peers", GITHUB);
  for (let round = 0; round < rounds; round++) {
    const name = `arc-${round}`;
    const install = () => installArc(real.admin, real.github, { directory: arc, name, flags: {} });
    recorder.add("installWith1", "ms", "arc", await firstJobMs(real, name, install));
  }
}
