import { expect, onTestFailed, onTestFinished } from "vitest";
import type { RouteName } from "../lab/github/http.ts";
import type { Job } from "../lab/github/index.ts";
import { Sim, type SimOptions } from "../lab/sim/index.ts";
import { until } from "../lab/until.ts";

const MOST_STEPS = 1000;

/**
 * Starts a simulation for this test alone, and installs Berth if values are given. The test fails if a kubelet rejects
 * a pod, or if a JIT config is used twice.
 */
export async function simulate(options: SimOptions, values?: object): Promise<Sim> {
  const sim = await Sim.start(options);
  let status: unknown;
  onTestFinished(async ({ task }) => {
    if (task.result?.state === "fail")
      status = await sim.status().then(({ pools, problems }) => ({ pools, problems }), String);
    await sim.stop();
    expect(sim.kubelets.rejections).toEqual([]);
    expect(sim.github.reused).toEqual([]);
  });
  onTestFailed(() =>
    console.error([...sim.programs.logs.slice(-25), status].map((line) => JSON.stringify(line)).join("\n")),
  );
  if (values) await sim.install(values);
  return sim;
}

export const cpus = (cpu: number | string, more: object = {}) => ({
  runner: { resources: { requests: { cpu } }, ...more },
});

export async function succeed(jobs: Job[]): Promise<void> {
  await until(`${jobs.length} jobs have ended`, () => jobs.every(({ result }) => result), 180_000);
  expect(jobs.filter(({ result }) => result !== "succeeded").map((job) => job.toJSON())).toEqual([]);
}

/** Waits until each job's runner has begun it, and its pod is protected from eviction. */
export async function running(sim: Sim, jobs: Job[]): Promise<void> {
  const runsProtected = (job: Job) =>
    sim.programs.runnerStages.get(job.runnerName ?? "") === "busy" && sim.podOf(job)?.metadata.labels["berth.dev/busy"];
  await until("the jobs run, protected", () => jobs.every(runsProtected));
}

/** Waits until no job pod or registration remains, and none is on its way. */
export async function quiet(sim: Sim): Promise<void> {
  await until("no pod or registration remains", async () => {
    await sim.catchUp();
    return sim.jobPods().length === 0 && sim.github.runners.length === 0;
  });
}

/** Waits until GitHub has had one more call on this route than so far, and Berth has acted on the answer. */
export async function nextCall(sim: Sim, route: RouteName): Promise<void> {
  const before = sim.github.calls[route];
  await until(`${route} is called`, () => sim.github.calls[route] > before);
  await sim.catchUp();
}

export const idle = (sim: Sim) => sim.github.runners.filter(({ state }) => state === "idle");

export const problem = (sim: Sim, pool: string | undefined, topic: string) =>
  until(
    `${pool} has a ${topic} problem`,
    async () => (await sim.status()).problems.find((each) => each.pool === pool && each.topic === topic)?.message,
  );

/** Skips time in steps until `check` holds. Everything catches up before each check. */
export async function skipUntil(sim: Sim, what: string, check: () => unknown, stepMs = 5000): Promise<void> {
  for (let step = 0; step < MOST_STEPS; step++) {
    await sim.catchUp();
    if (await check()) return;
    sim.skip(stepMs);
  }
  throw new Error(`Gave up skipping time until ${what}`);
}

export const HOUR = 3_600_000;
export const MINUTE = 60_000;
