import { expect, onTestFailed, onTestFinished } from "vitest";
import type { Job } from "../lab/github/index.ts";
import { Sim, type SimOptions } from "../lab/sim/index.ts";
import { until } from "../lab/until.ts";

/** A simulation of its own for this test. With values, Berth is installed. No kubelet may reject a pod in any test. */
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

export async function running(sim: Sim, jobs: Job[]): Promise<void> {
  await until("the jobs run, protected", () => jobs.every((job) => sim.podOf(job)?.metadata.labels["berth.dev/busy"]));
}

export async function quiet(sim: Sim): Promise<void> {
  await until("no pod or registration remains", () => sim.jobPods().length === 0 && sim.github.runners.length === 0);
}

export const idle = (sim: Sim) => sim.github.runners.filter(({ state }) => state === "idle");

export const problem = (sim: Sim, pool: string | undefined, topic: string) =>
  until(
    `${pool} has a ${topic} problem`,
    async () => (await sim.status()).problems.find((each) => each.pool === pool && each.topic === topic)?.message,
  );

/** Skips time until `check` holds. */
export const skipUntil = <T>(sim: Sim, what: string, check: () => T | Promise<T>, stepMs = 5000) =>
  until(what, async () => (await check()) || sim.advance(stepMs), 180_000);

export const HOUR = 3_600_000;
export const MINUTE = 60_000;
