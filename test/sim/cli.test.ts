import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import { ROOT, run } from "../lab/admin.ts";
import { LabRelease } from "../lab/release.ts";
import { Sim } from "../lab/sim/index.ts";
import { until } from "../lab/until.ts";
import { HOUR, MINUTE, running } from "./support.ts";

let sim: Sim;
const MAIN = join(ROOT, "cli/main.ts");
const berth = (...args) => run("node", [MAIN, "--kubeconfig", sim.admin.kubeconfig, ...args]);
const taint = (key, value) => [{ key, value, effect: "NoSchedule" }];

beforeAll(async () => {
  sim = await Sim.start({
    nodes: [
      { name: "gpu", resources: { "nvidia.com/gpu": "1" }, taints: taint("accelerator", "a10") },
      { name: "win", os: "windows", taints: taint("os", "windows") },
    ],
  });
});
afterAll(() => sim?.stop());

test("with no release or no such context, it says where it looked", async () => {
  await expect(berth("status")).rejects.toThrow(/no release of Berth is in any namespace.*helm list -A/);
  await expect(berth("status", "--context", "typo")).rejects.toThrow("no context typo; give --context (it has ");
});

test("imported values run jobs on the nodes that ARC's ran on", async () => {
  const samples = join(ROOT, "test/fixtures/arc");
  const { pools } = parse(await berth("import-arc", `${samples}/gpu-dind.yaml`, `win=${samples}/windows.yaml`));
  // The stand-in has its own address, and only the default runner group.
  delete pools.win.github;
  delete pools.gpu.runnerGroup;
  await sim.install({ pools });
  await sim.ready();
  for (const name of ["gpu", "win"]) {
    const [job] = sim.queue(name, 1, HOUR);
    await running(sim, [job]);
    expect(sim.podOf(job).spec.nodeName).toBe(name);
    await sim.advance(HOUR, HOUR);
    expect((await job.done).result).toBe("succeeded");
  }
});

test("drain lets a job finish and deletes the scale sets, and --cancel resumes", async () => {
  const [job] = sim.queue("win", 1, 5 * MINUTE);
  await running(sim, [job]);
  const report = berth("drain", "--wait", "300", "-o", "json");
  await until("the drain has begun", async () => (await sim.status()).draining);
  expect(job.state).toBe("running");
  await sim.advance(5 * MINUTE, 5 * MINUTE);
  expect(JSON.parse(await report)).toMatchObject({ drained: true, left: [] });
  expect([job.result, sim.github.scaleSets.length, sim.jobPods("runner")]).toEqual(["succeeded", 0, []]);
  await berth("drain", "--cancel");
  await until("the scale sets are back", () => sim.github.scaleSets.length === 2);
  expect((await sim.queue("win")[0].done).result).toBe("succeeded");
});

test("of two releases one must be chosen, and one without a leader says why", async () => {
  const other = new LabRelease(sim.admin, sim.github.url, "other");
  await other.prepare();
  await other.helm({ pools: { a: {} }, coordinator: { nodeSelector: { no: "where" } } });
  await expect(berth("status")).rejects.toThrow("-n berth --release berth, or -n other --release other");
  await until("the scheduler has refused", async () => (await other.ownPods("coordinator"))[0].status.conditions);
  await expect(berth("status", "--release", "other")).rejects.toThrow(/no coordinator leads.*nodes are available/);

  await sim.admin.kubectl("create", "quota", "tight", "-n", other.jobNamespace, "--hard=requests.cpu=100m");
  const { code, stdout } = await berth("doctor", "-n", "other").catch((error) => error);
  expect(code).toBe(1);
  expect(stdout).toMatch(
    /FAIL {2}coordinator: no coordinator leads[^]*FAIL {2}pool a: the quota tight allows no berth/,
  );
});
