import { setTimeout as sleep } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { type Job, NEVER } from "../lab/github/index.ts";
import { seededRandom } from "../lab/github/random.ts";
import { nodes, Sim } from "../lab/sim/index.ts";
import { until } from "../lab/until.ts";
import { chooseFault, FAULTS, type Havoc, NODE, pick } from "./faults.ts";

const pool = (cpu: number, maxRunners: number, more = {}) => ({
  maxRunners,
  runner: { resources: { requests: { cpu } } },
  ...more,
});
const POOLS = { small: pool(1, 50), large: pool(4, 8, { minRunners: 1 }), fitted: pool(2, 10, { intake: "fit" }) };
const BACKLOG = 120;
const STALL_MS = 180_000;
/** The GitHub stand-in shares the process, and keeps a record of each job and registration. */
const HEAP_PER_JOB = 4 * 1024;

export interface ChaosOptions {
  seed: number;
  jobs: number;
  faults: number;
  say?: (line: string) => void;
}

function heapAfterCollection(): number {
  setFlagsFromString("--expose-gc");
  runInNewContext("gc")();
  return process.memoryUsage().heapUsed;
}

function* brokenJobs(jobs: Job[], doomed: Set<string>): Generator<string> {
  for (const job of jobs) {
    const { ms = 0, result: planned = "succeeded" } = job.spec.simulate ?? {};
    const what = `job ${job.id} on ${job.runnerName}`;
    if (job.result === "succeeded" && (planned !== "succeeded" || (job.finishedAt ?? 0) - (job.assignedAt ?? 0) < ms))
      yield `${what} is a false success`;
    else if ((job.result !== planned || job.lost) && !doomed.has(job.runnerName ?? ""))
      yield `${what} ended as ${job.result ?? job.state}, and no fault explains it`;
  }
  const runners = jobs.flatMap(({ runnerName }) => runnerName ?? []);
  if (new Set(runners).size < runners.length) yield "a runner ran two jobs";
}

/** Runs jobs under faults, and returns the invariants that broke. The seed fixes jobs and faults, but not their timing. */
export async function chaos({ seed, jobs: total, faults: faultCount, say = () => {} }: ChaosOptions) {
  const github = { leaseMs: 4000, pollHoldMs: 5000, registrationLimit: NEVER, pairing: "random" } as const;
  const sim = await Sim.start({ nodes: nodes(6, NODE), github });
  const havoc: Havoc = { sim, random: seededRandom(seed + 1), doomed: new Set() };
  const [work, choice] = [{ random: seededRandom(seed) }, seededRandom(seed + 2)];
  const [jobs, open, broken, injected] = [[] as Job[], new Set<Job>(), new Set<string>(), [] as Promise<unknown>[]];
  const heap: { jobs: number; bytes: number }[] = [];
  try {
    sim.programs.cuttable = true;
    sim.programs.keepLogs = 500;
    await sim.install({ github: { registrationsPer5Minutes: 1e6 }, pools: POOLS });
    await sim.ready();
    for (let progressAt = performance.now(), ended = 0; ended < total && !broken.size; await sleep(25)) {
      while (jobs.length < total && open.size < BACKLOG) {
        const simulate = {
          ms: Math.floor(work.random() * 1500),
          result: work.random() < 0.1 ? ("failed" as const) : undefined,
        };
        const job = sim.github.queue({
          labels: [pick(work, ["small", "small", "small", "small", "small", "small", "fitted", "large"])],
          simulate,
        });
        jobs.push(job);
        open.add(job);
        void job.done.then(() => open.delete(job));
      }
      if (jobs.length - open.size > ended) [ended, progressAt] = [jobs.length - open.size, performance.now()];
      if (performance.now() - progressAt > STALL_MS)
        broken.add(
          `${open.size} jobs are stuck: ${JSON.stringify((await sim.status().catch(() => undefined))?.pools)}`,
        );
      if (injected.length < Math.min(faultCount, (ended / total) * faultCount * 1.1)) {
        // A fault may itself fail, as when it needs the API server that another has killed.
        injected.push((async () => FAULTS[chooseFault(choice)]?.[1](havoc))().catch(() => {}));
      }
      for (const { name, runners } of sim.github.scaleSets) {
        const live = [...runners].filter(
          (runner) => runner.state !== "offline" && !havoc.doomed.has(runner.name),
        ).length;
        if (live > POOLS[name as keyof typeof POOLS].maxRunners) broken.add(`the pool ${name} had ${live} runners`);
      }
      for (const rejection of sim.kubelets.rejections) broken.add(`a node was overbooked: ${rejection}`);
      if (ended >= (heap.length + 1) * (total / 5)) {
        heap.push({ jobs: ended, bytes: heapAfterCollection() });
        say(`${ended} jobs, ${injected.length} faults, heap ${Math.round((heap.at(-1)?.bytes ?? 0) / 2 ** 20)} MiB`);
      }
    }
    await Promise.all(injected);
    sim.github.faults.clear();
    for (const each of brokenJobs(jobs, havoc.doomed)) broken.add(each);
    for (const { name } of sim.github.reused) broken.add(`the JIT config of ${name} was used twice`);
    const [first, last] = [heap[1], heap.at(-1)];
    if (first && last && last.bytes - first.bytes > 16 * 2 ** 20 + (last.jobs - first.jobs) * HEAP_PER_JOB)
      broken.add("memory grew with the jobs");

    const left = async () =>
      [
        sim.jobPods().length,
        sim.github.runners.length,
        (await sim.status()).nodes.flatMap(({ berths }) => berths).length,
      ].join();
    const onlyTheWarmOne = async () => (await left()) === "1,1,1" || sim.advance(10_000, 10_000, 500);
    await until("only the warm runner is left", onlyTheWarmOne).catch(async () =>
      broken.add(`pods, registrations and berths leak: ${await left()}`),
    );
    const lost = jobs.filter((job) => job.lost).length;
    return { broken: [...broken], jobs: jobs.length, faults: injected.length, lost, logs: sim.programs.logs };
  } finally {
    await sim.stop();
  }
}
