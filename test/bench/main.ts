import { existsSync } from "node:fs";
import { availableParallelism, cpus, totalmem } from "node:os";
import { join, resolve } from "node:path";
import { Command, InvalidArgumentError, Option } from "commander";
import { ROOT, run } from "../lab/admin.ts";
import { burst } from "./burst.ts";
import { cold } from "./cold.ts";
import { containers } from "./containers.ts";
import { crowded, NODE_CPU } from "./crowded.ts";
import { failover } from "./failover.ts";
import { footprint } from "./footprint.ts";
import { job } from "./job.ts";
import { operate } from "./operate.ts";
import { ARC_PARTS } from "./peers/arc.ts";
import { enterRealLab, type RealNodes } from "./real/lab.ts";
import { BERTH, FLOOR, Recorder } from "./result.ts";
import { scale } from "./scale.ts";
import { steps } from "./steps.ts";
import { table } from "./table.ts";

function count(flags: string, description: string, initial: number): Option {
  return new Option(flags, description).default(initial).argParser((text) => {
    if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("It must be a whole number above 0.");
    return Number(text);
  });
}

function existing(path: string): string {
  if (!existsSync(path)) throw new InvalidArgumentError(`There is no ${path}.`);
  return resolve(path);
}

const arc = new Option("--arc <directory>", `a prebuilt ARC, with ${ARC_PARTS.join(", ")}`).argParser((directory) => {
  for (const part of ARC_PARTS) existing(join(directory, part));
  return resolve(directory);
});

const hook = (description: string) =>
  new Option("--hook <name=file>", description).default({}, "none").argParser((text, earlier: object) => {
    const [, name, file] = /^([\w.-]+)=(.+)$/.exec(text) ?? [];
    if (!name || !file || [BERTH, FLOOR].includes(name)) throw new InvalidArgumentError("Give NAME=/path/index.js.");
    return { ...earlier, [name]: existing(file) };
  });

const program = new Command("bench").description("Measures Berth beside a floor and its peers, in a lab of its own.");

function benchmark<Options>(
  measure: (recorder: Recorder, options: Options) => Promise<void>,
  description: string,
  options: Option[],
  nodes?: RealNodes,
): void {
  const command = program.command(measure.name).description(description + (nodes ? " (needs root)" : ""));
  for (const option of options) command.addOption(option);
  command.option("--json", "print one line of JSON").action(async ({ json, ...given }) => {
    // Real nodes get images of the present sources; simulated ones run the bundles in dist/.
    await (nodes ? enterRealLab(nodes) : run("npm", ["--prefix", ROOT, "run", "build"]));
    const recorder = new Recorder();
    const { arc: _arc, hook: _hook, ...size } = given;
    const machine = `${availableParallelism()} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
    Object.assign(recorder.settings, { machine, ...size });
    await measure(recorder, given);
    const result = recorder.result(measure.name);
    process.stdout.write(`${json ? JSON.stringify(result) : table(result)}\n`, () => process.exit(0));
  });
}

benchmark(
  job,
  "whole jobs under the real runner, which LAB_RUNNER names",
  [count("--rounds <n>", "jobs for each side and figure", 5), arc, hook("an official hook for ARC; may be repeated")],
  { count: 1 },
);
benchmark(
  steps,
  "a container job of ten trivial steps",
  [
    count("--rounds <n>", "jobs for each side", 5),
    count("--files <n>", "in the large workspace", 100_000),
    count("--megabytes <n>", "of the large output", 200),
    hook("a prebuilt container hook; may be repeated"),
  ],
  { count: 1 },
);
benchmark(
  containers,
  "a job's services, and a docker:// step",
  [count("--rounds <n>", "jobs for each side and figure", 3), hook("a prebuilt container hook; may be repeated")],
  { count: 1 },
);
benchmark(operate, "an install until its first job, and the command", [count("--rounds <n>", "installs", 3), arc], {
  count: 1,
});
benchmark(burst, "many jobs at once, on simulated nodes", [
  count("--jobs <n>", "queued at once", 500),
  count("--nodes <n>", "simulated nodes", 50),
  count("--rounds <n>", "bursts for each side; ARC with one scale set gets one", 3),
  count("--shards <n>", "scale sets of the peer arc-sharded", 20),
  arc,
]);
benchmark(cold, "one job at a time, with no warm runner", [count("--jobs <n>", "for each side", 15), arc], {
  count: 1,
});
benchmark(
  crowded,
  "container jobs on tight nodes, among neighbours",
  [count("--jobs <n>", "for each side", 100), arc, hook("the official hook 0.7, which ARC needs here")],
  { count: 2, cpu: NODE_CPU },
);
benchmark(scale, "the coordinator of a large simulated cluster, and of a tenth of it", [
  count("--nodes <n>", "with a pool for every 20, and 10 berths on each", 1000),
]);
benchmark(
  footprint,
  "memory and idle CPU of the agent and the supervisor",
  [count("--berths <n>", "on the one node", 100), count("--idle-seconds <n>", "to watch the idle agent", 60)],
  { count: 1 },
);
benchmark(failover, "a job that is queued as the leader ends", [count("--rounds <n>", "clean hand-overs", 3)], {
  count: 2,
});

await program.parseAsync();
