import { setTimeout as sleep } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { messageOf } from "../../shared/runtime/errors.ts";
import { type Job, NEVER } from "../lab/github/index.ts";
import { seededRandom } from "../lab/github/random.ts";
import { nodes, Sim } from "../lab/sim/index.ts";
import { FAULTS, type FaultContext, NODE, pick } from "./faults.ts";
import { Injector, planFaults } from "./injector.ts";

const pool = (cpu: number, maxRunners: number, more = {}) => ({
  maxRunners,
  runner: { resources: { requests: { cpu } } },
  ...more,
});
const POOLS = { small: pool(1, 50), large: pool(4, 8, { minRunners: 1 }), fitted: pool(2, 10, { intake: "fit" }) };
/** Three of four jobs are small. */
const LABELS = ["small", "small", "small", "small", "small", "small", "fitted", "large"];
const BACKLOG = 120;
/** Faults that are still under way when all jobs are queued need some more jobs to act on. */
const LATE_BACKLOG = 6;
const SAMPLE_EVERY_MS = 25;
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

function queueJob(sim: Sim, random: () => number): Job {
  const ms = Math.floor(random() * 1500);
  const result = random() < 0.1 ? "failed" : undefined;
  return sim.github.queue({ labels: [pick(random, LABELS)], simulate: { ms, result } });
}

/** The limits that must hold at every moment. */
function* brokenLimits(sim: Sim, doomed: Set<string>): Generator<string> {
  for (const { name, runners } of sim.github.scaleSets) {
    const live = [...runners].filter((runner) => runner.state !== "offline" && !doomed.has(runner.name));
    if (live.length > POOLS[name as keyof typeof POOLS].maxRunners) yield `the pool ${name} had ${live.length} runners`;
  }
  for (const rejection of sim.kubelets.rejections) yield `a node was overbooked: ${rejection}`;
}

interface HeapSample {
  jobs: number;
  bytes: number;
}

/** The first sample is left out, since caches still fill then. */
function hasHeapGrown(samples: HeapSample[]): boolean {
  const first = samples[1];
  const last = samples.at(-1);
  if (!first || !last) return false;
  return last.bytes - first.bytes > 16 * 2 ** 20 + (last.jobs - first.jobs) * HEAP_PER_JOB;
}

/** Skips time until only the one warm runner is left. If that never happens, describes what is left. */
async function findLeak(sim: Sim): Promise<string | undefined> {
  let left = "";
  for (let step = 0; step < 200; step++) {
    await sim.catchUp();
    const berths = (await sim.status()).nodes.flatMap((node) => node.berths);
    left = [sim.jobPods().length, sim.github.runners.length, berths.length].join();
    if (left === "1,1,1") return undefined;
    sim.skip(10_000);
  }
  return `pods, registrations and berths leak: ${left}`;
}

/**
 * Runs at least `jobs` jobs under faults, and returns the invariants that broke. The seed fixes jobs and faults, but not
 * their timing. `faults` in the result counts only those that took effect.
 */
export async function chaos({ seed, jobs: total, faults: faultCount, say = () => {} }: ChaosOptions) {
  const github = { leaseMs: 4000, pollHoldMs: 5000, registrationLimit: NEVER, pairing: "random" } as const;
  const sim = await Sim.start({ nodes: nodes(6, NODE), github });
  const context: FaultContext = { sim, random: seededRandom(seed + 1), doomed: new Set() };
  const plan = planFaults(FAULTS, faultCount, seededRandom(seed + 2));
  const injector = new Injector(plan, (kind) => FAULTS[kind].inject(context));
  const jobRandom = seededRandom(seed);
  const jobs: Job[] = [];
  const open = new Set<Job>();
  const broken = new Set<string>();
  const heap: HeapSample[] = [];

  function refill(): void {
    const wanted = () => (jobs.length < total ? BACKLOG : LATE_BACKLOG);
    while ((jobs.length < total || !injector.isDone) && open.size < wanted()) {
      const job = queueJob(sim, jobRandom);
      jobs.push(job);
      open.add(job);
      void job.done.then(() => open.delete(job));
    }
  }

  try {
    sim.programs.cuttable = true;
    sim.programs.keepLogs = 500;
    await sim.install({ github: { registrationsPer5Minutes: 1e6 }, pools: POOLS });
    await sim.ready();
    let ended = 0;
    let progressAt = performance.now();
    for (refill(); open.size > 0 && broken.size === 0; refill()) {
      await sleep(SAMPLE_EVERY_MS);
      if (jobs.length - open.size > ended) {
        ended = jobs.length - open.size;
        progressAt = performance.now();
      }
      if (performance.now() - progressAt > STALL_MS) {
        const status = await sim.status().catch(() => undefined);
        broken.add(`${open.size} jobs are stuck: ${JSON.stringify(status?.pools)}`);
      }
      injector.keepUp((ended / total) * 1.1);
      for (const each of brokenLimits(sim, context.doomed)) broken.add(each);
      if (ended >= (heap.length + 1) * (total / 5)) {
        const bytes = heapAfterCollection();
        heap.push({ jobs: ended, bytes });
        say(`${ended} jobs, ${injector.effective} faults, heap ${Math.round(bytes / 2 ** 20)} MiB`);
      }
    }
    await injector.stop();
    sim.github.faults.clear();
    for (const each of [...injector.neverEffective(), ...brokenJobs(jobs, context.doomed)]) broken.add(each);
    for (const { name } of sim.github.reused) broken.add(`the JIT config of ${name} was used twice`);
    if (hasHeapGrown(heap)) broken.add("memory grew with the jobs");
    const leak = await findLeak(sim).catch((error) => `the cluster does not come to rest: ${messageOf(error)}`);
    if (leak) broken.add(leak);

    const lost = jobs.filter((job) => job.lost).length;
    return { broken: [...broken], jobs: jobs.length, faults: injector.effective, lost, logs: sim.programs.logs };
  } finally {
    await sim.stop();
  }
}
