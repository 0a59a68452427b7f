import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import type { PoolStatus } from "../../shared/protocol/status.ts";
import { paths } from "../../shared/kube/paths.ts";
import { type Job, NEVER } from "../lab/github/index.ts";
import { seededRandom } from "../lab/github/random.ts";
import { Autoscaler } from "../lab/sim/autoscaler.ts";
import { cpus, HOUR, MINUTE, simulate } from "./support.ts";

const SIZES = { small: 1, medium: 4, large: 8 };
const NODE_CPUS = 16;
const STEP = 2 * MINUTE;

/** Most jobs come in working hours. */
function arrivals(random: () => number) {
  return Array.from({ length: 2000 }, () => {
    const size = random();
    return {
      at: (random() < 0.9 ? 7 + 6 * (random() + random()) : 24 * random()) * HOUR,
      pool: size < 0.7 ? "small" : size < 0.93 ? "medium" : "large",
      ms: (3 + 30 * random() ** 2) * MINUTE,
    };
  }).sort((a, b) => a.at - b.at);
}

test("a day of 2,000 jobs from zero nodes, with drains and spot losses, kills none voluntarily and leaves no node", async () => {
  const pools = Object.fromEntries(Object.entries(SIZES).map(([name, cpu]) => [name, cpus(cpu)]));
  const sim = await simulate({ github: { restLimit: NEVER } }, { jobs: { idleSeconds: 10 }, pools });
  await sim.ready();
  const scaler = new Autoscaler(sim, {
    kind: "cluster-autoscaler",
    groups: [{ name: "n", cpu: `${NODE_CPUS}100m` }],
    bootMs: 2 * MINUTE,
  });
  const [plan, random] = [arrivals(seededRandom(1)), seededRandom(2)];
  const [jobs, onSpot, start] = [[] as Job[], new Set<string>(), sim.clock.now()];
  let [changedAt, drains, losses, ideal] = [0, 0, 0, 0];
  const placed = new Map<string, string>();
  sim.kubelets.observers.add(({ metadata, spec }) => {
    changedAt = performance.now();
    placed.set(metadata.name, spec.nodeName);
  });

  /** The clock moves on only when the cluster has come to rest, so that real latencies take no simulated time. */
  async function rest() {
    const inStep = ({ name, starting, leaving, github }: PoolStatus) =>
      starting + leaving === 0 && github.assigned === sim.github.statistics(name).totalAssignedJobs;
    changedAt = performance.now();
    for (const limit = performance.now() + 5000; performance.now() < limit; await sleep(12)) {
      if (sim.kubelets.starting > 0 || performance.now() - changedAt < 20) continue;
      if ((await sim.status()).pools.every(inStep)) return;
    }
  }

  const isOver = () =>
    plan.length === 0 && jobs.every(({ result }) => result) && scaler.nodes.length === 0 && sim.jobPods().length === 0;
  while (!isOver() && sim.clock.now() - start < 30 * HOUR) {
    await sim.advance(STEP, STEP, 0);
    while (plan.length > 0 && plan[0].at <= sim.clock.now() - start) {
      const { pool, ms } = plan.shift() as (typeof plan)[number];
      jobs.push(...sim.queue(pool, 1, ms));
    }
    await rest();
    const [dice, node] = [random(), scaler.nodes[Math.floor(random() * scaler.nodes.length)]];
    if (node && dice < 0.03) {
      drains++;
      await scaler.drain(node);
    } else if (node && dice < 0.05) {
      losses++;
      const notice = {
        spec: { taints: [{ key: "cloud.google.com/impending-node-termination", effect: "NoSchedule" }] },
      };
      if (dice < 0.04) await sim.admin.kube.patch(`${paths.nodes}/${node}`, notice).then(rest);
      for (const [name, at] of placed) if (at === node) onSpot.add(name);
      await scaler.remove(node);
    }
    await scaler.tick();
    const busy = Object.entries(SIZES).reduce(
      (sum, [pool, cpu]) => sum + cpu * sim.github.statistics(pool).totalRunningJobs,
      0,
    );
    ideal += (Math.ceil(busy / NODE_CPUS) * STEP) / HOUR;
  }

  const used = [...scaler.history.values()].reduce(
    (sum, { orderedAt, removedAt = sim.clock.now() }) => sum + (removedAt - orderedAt) / HOUR,
    0,
  );
  const failed = jobs.filter(({ result }) => result !== "succeeded");
  console.log(
    `${used.toFixed(0)} node-hours, ideal ${ideal.toFixed(0)}; ${drains} drains; ${losses} spot losses took ${failed.length} jobs`,
  );
  expect(
    failed.filter(({ result, runnerName = "" }) => !result || !onSpot.has(runnerName)).map((job) => job.toJSON()),
  ).toEqual([]);
  expect([jobs.length, scaler.nodes, sim.jobPods().length]).toEqual([2000, [], 0]);
  expect(Math.min(drains, losses)).toBeGreaterThan(0);
});
