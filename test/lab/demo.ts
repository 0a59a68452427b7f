import type { Job, JobSpec } from "./github/index.ts";
import { Real } from "./real.ts";
import { nodes, Sim } from "./sim/index.ts";
import { until } from "./until.ts";

const simulated = process.argv[2] === "simulated";
const lab = simulated ? await Sim.start({ nodes: nodes(2, { cpu: 2 }) }) : await Real.start("berth");
console.log("Installing the chart...");
await lab.install({ pools: { plain: {}, containers: { mode: "kubernetes" } } });

const step = (run: string) => ({ steps: [{ run }], simulate: simulated ? { ms: 2000 } : undefined });
const container = { image: "lab.test/glibc:1" };
const specs: JobSpec[] = [
  ...["lint", "unit", "docs", "package"].map((name) => ({ name, labels: ["plain"], ...step("sleep 2") })),
  { name: "in a container", labels: ["containers"], container, ...step("sleep 2") },
  {
    name: "with a service",
    labels: ["containers"],
    container,
    services: { web: { image: "lab.test/web:1" } },
    ...step("sleep 2; wget -qO- web"),
  },
];

const jobs = lab.github.queueRun(specs);
console.log(`Queued ${jobs.length} jobs at the GitHub stand-in.`);
async function follow(job: Job) {
  await until(`${job.name} starts`, () => job.startedAt);
  const node = (await lab.release.pod(job.runnerName)).spec.nodeName;
  console.log(`  started   ${job.name} on ${node}`);
  await job.done;
  console.log(`  ${job.result?.padEnd(9)} ${job.name}`);
  return { job: job.name, pool: job.spec.labels[0], node, runner: job.runnerName, result: job.result };
}
console.table(await Promise.all(jobs.map(follow)));

console.log("Uninstalling...");
await lab.stop();
process.exit(jobs.every(({ result }) => result === "succeeded") ? 0 : 1);
