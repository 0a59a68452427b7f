// Container jobs on one real node. Every side has the same runner, whose own clock times each step.
import { createHash } from "node:crypto";
import { FILE } from "../../shared/protocol/supervision.ts";
import { MINUTE } from "../../shared/runtime/time.ts";
import type { Job, JobSpec } from "../lab/github/index.ts";
import type { Real } from "../lab/real.ts";
import { until } from "../lab/until.ts";
import { nodeProcessIn, peakRss } from "./proc.ts";
import { JOB_CONTAINER } from "./real/bare.ts";
import { HookSides, durationOf } from "./real/hook-sides.ts";
import { BERTH, FLOOR, type Recorder, say } from "./result.ts";
import { sum, turns } from "./stats.ts";

interface Options {
  rounds: number;
  files: number;
  megabytes: number;
  hook: Record<string, string>;
}

type Steps = NonNullable<JobSpec["steps"]>;

const TRIVIAL = Array.from({ length: 10 }, (_, index) => ({ id: `step-${index}`, run: `echo step-${index}` }));
/** With its line feed, 100 bytes. */
const LINE = "0123456789".repeat(10).slice(1);

const trivialMs = (job: Job) => TRIVIAL.map(({ id }) => durationOf(job, id));

function checkPrinted(job: Job, id: string, line: string): void {
  if (!job.step(id).output.split("\n").includes(line)) throw new Error(`${id} did not print ${line}:\n${job.log}`);
}

/** The supervisor's peak memory at the start of the step `before` and of the step `after`. */
async function supervisorPeaks(real: Real, job: Job): Promise<number[]> {
  const peaks: number[] = [];
  for (const id of ["before", "after"]) {
    await until(`the step ${id} begins`, () => job.step(id), 5 * MINUTE);
    peaks.push(peakRss(nodeProcessIn(real.seen.get(job.runnerName ?? ""), FILE.supervisor)));
  }
  return peaks;
}

export async function steps(recorder: Recorder, { rounds, files, megabytes, hook }: Options): Promise<void> {
  const sides = await HookSides.start(recorder, hook);
  const { real, bare, peers } = sides;
  const rest = () => sides.rest();

  async function play(side: string, steps: Steps, watch?: (job: Job) => Promise<void>): Promise<Job> {
    const job = await sides.play(side, { steps }, watch);
    if (side !== FLOOR)
      for (const { id } of TRIVIAL) if (steps.some((step) => step.id === id)) checkPrinted(job, id, id);
    return job;
  }

  for (const [side] of turns([BERTH, FLOOR, ...peers], rounds)) {
    const job = await play(side, TRIVIAL);
    const each = trivialMs(job);
    const cleanup = durationOf(job, "Stop containers");
    const prepare =
      side === FLOOR
        ? await rest().then(() => bare.podMs([JOB_CONTAINER], "ready"))
        : durationOf(job, "Initialize containers");
    const whole = prepare + sum(each) + cleanup;
    recorder.add("job", "ms", side, whole);
    recorder.add("step", "ms", side, ...each);
    recorder.add("prepare", "ms", side, prepare);
    recorder.add("cleanup", "ms", side, cleanup);
    if (side === FLOOR) recorder.add("stepWithManyFiles", "ms", side, ...each);
    say(`${side}: ${Math.round(whole)} ms`);
  }

  // Not `yes | head`: the real runner's steps ignore SIGPIPE, and busybox's `yes` then never ends.
  const print = { id: "print", run: `awk 'BEGIN { for (i = 0; i < ${megabytes * 10_000}; i++) print "${LINE}" }'` };
  const expected = createHash("sha256");
  for (let done = 0; done < megabytes; done++) expected.update(`${LINE}\n`.repeat(10_000));
  const sha256 = expected.digest("hex");
  const noteMemory = async (job: Job) => {
    const [before, after] = await supervisorPeaks(real, job);
    recorder.add("outputSupervisorPeak", "MiB", BERTH, after as number);
    recorder.add("outputSupervisorPeak", "MiB", FLOOR, before as number);
  };
  await sides.onEach([BERTH, FLOOR, ...peers], `${megabytes} MB of output`, async (side) => {
    const around = [{ id: "before", run: "sleep 1" }, print, { id: "after", run: "sleep 1" }];
    // The floor is the same step in the runner's own container.
    const job =
      side === FLOOR
        ? (await rest().then(() => bare.job({ steps: around }))).job
        : await play(side, around, noteMemory);
    const step = job.step(print.id);
    // A peer may add lines of its own to the step's log, and the real runner does not upload all that it logged.
    const isExact = !peers.includes(side) && step.lostLines === 0;
    const whole = isExact ? step.sha256 === sha256 : step.bytes + step.lostLines * 100 >= megabytes * 1e6;
    if (!whole) throw new Error(`other bytes arrived than were printed (${step.bytes} of them)`);
    recorder.add("output", "ms", side, step.ms as number);
  });

  const fill = { id: "fill", run: `seq ${files} | xargs touch && ls | wc -l` };
  await sides.onEach([BERTH, ...peers], `${files} files`, async (side) => {
    const job = await play(side, [fill, ...TRIVIAL]);
    checkPrinted(job, fill.id, String(files));
    recorder.add("stepWithManyFiles", "ms", side, ...trivialMs(job));
  });
}
