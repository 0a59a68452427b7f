import { expect, test } from "vitest";
import { paths } from "../../shared/kube/paths.ts";
import { type Job, NEVER } from "../lab/github/index.ts";
import { seededRandom } from "../lab/github/random.ts";
import { Autoscaler } from "../lab/sim/autoscaler.ts";
import { cpus, HOUR, MINUTE, simulate } from "./support.ts";

const SIZES = { small: 1, medium: 4, large: 8 };
const NODE_CPUS = 16;
const STEP = 2 * MINUTE;

function poolFor(dice: number): keyof typeof SIZES {
  if (dice < 0.7) return "small";
  return dice < 0.93 ? "medium" : "large";
}

/** Most jobs come in working hours. */
function arrivals(random: () => number) {
  return Array.from({ length: 2000 }, () => {
    const size = random();
    return {
      at: (random() < 0.9 ? 7 + 6 * (random() + random()) : 24 * random()) * HOUR,
      pool: poolFor(size),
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
  const plan = arrivals(seededRandom(1));
  const random = seededRandom(2);
  const start = sim.clock.now();
  const jobs: Job[] = [];
  /** The pods that were on a node when it was taken away. Only their jobs may fail. */
  const onSpot = new Set<string>();
  let drains = 0;
  let losses = 0;
  let ideal = 0;

  const isOver = () =>
    plan.length === 0 && jobs.every(({ result }) => result) && scaler.nodes.length === 0 && sim.jobPods().length === 0;
  while (!isOver() && sim.clock.now() - start < 30 * HOUR) {
    sim.skip(STEP);
    while (plan.length > 0 && plan[0].at <= sim.clock.now() - start) {
      const { pool, ms } = plan.shift() as (typeof plan)[number];
      jobs.push(...sim.queue(pool, 1, ms));
    }
    await sim.catchUp();
    const dice = random();
    const node = scaler.nodes[Math.floor(random() * scaler.nodes.length)];
    if (node && dice < 0.03) {
      drains++;
      await scaler.drain(node);
    } else if (node && dice < 0.05) {
      losses++;
      const notice = {
        spec: { taints: [{ key: "cloud.google.com/impending-node-termination", effect: "NoSchedule" }] },
      };
      for (const { metadata, spec } of sim.jobPods("runner")) {
        if (spec.nodeName === node) onSpot.add(metadata.name);
      }
      if (dice < 0.04) {
        await sim.admin.kube.patch(`${paths.nodes}/${node}`, notice);
        await sim.catchUp();
      }
      await scaler.remove(node);
      await sim.catchUp();
    }
    if (await scaler.tick()) await sim.catchUp();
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
