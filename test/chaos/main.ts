// npm run chaos -- [--seed N] [--jobs N] [--faults N]
import { Command, InvalidArgumentError } from "commander";
import { chaos } from "./run.ts";

function whole(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError("It must be a whole number.");
  return Number(text);
}

const options = new Command("chaos")
  .description(
    "Runs jobs on simulated nodes under faults, and exits 0 only if every invariant held and every planned kind of fault took effect.",
  )
  .option("--seed <n>", "fixes the jobs and the faults", whole, 1)
  .option("--jobs <n>", "how many jobs to run, at least", whole, 500)
  .option(
    "--faults <n>",
    "how many faults to inject, each kind once before any repeats (default: one for 18 jobs)",
    whole,
  )
  .parse()
  .opts<{ seed: number; jobs: number; faults?: number }>();

const { seed, jobs, faults = Math.ceil(jobs / 18) } = options;
const result = await chaos({ seed, jobs, faults, say: console.log });
if (result.broken.length > 0)
  for (const line of result.logs.filter(({ level }) => level !== "info").slice(-30))
    console.error(JSON.stringify(line));
for (const line of result.broken) console.error(`BROKEN: ${line}`);
console.log(
  `seed ${seed}: ${result.jobs} jobs, ${result.faults} faults, ${result.lost} jobs lost with their pod or node, ${result.broken.length} invariants broken`,
);
process.exit(result.broken.length > 0 ? 1 : 0);
