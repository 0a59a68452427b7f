import { expect, onTestFinished, test } from "vitest";
import { until } from "../lab/until.ts";
import { expectSuccess, gate, sized, useRelease } from "./support.ts";

const runnerWith = (container: object) => ({
  runner: { template: { spec: { containers: [{ name: "runner", ...container }] } } },
});
const pools = {
  small: { runner: sized("1") },
  large: { runner: sized("3"), workspace: { type: "claim" } },
  tight: { runner: { resources: { requests: { cpu: "100m" }, limits: { memory: "200Mi" } } } },
};
const lab = useRelease("plain", { pools });

const many = (count: number, pool: string, run: string) =>
  Array.from({ length: count }, () => lab.real.queue(pool, [{ id: "s", run }]));
const logged = (pattern: RegExp) => until(`${pattern} is logged`, async () => pattern.test(await lab.real.logs()));

test("20 jobs over two pools, more than fit, all run on two kubelets and leave nothing", async () => {
  const { real } = lab;
  const jobs = await Promise.all(
    [...many(14, "small", "sleep 1; id -u"), ...many(6, "large", "sleep 1; id -u")].map((job) => job.done),
  );
  expectSuccess(...jobs);
  expect(new Set(jobs.map((job) => job.step("s").output))).toEqual(new Set(["1001\n"]));
  expect(new Set(jobs.map((job) => real.nodeOf(job)))).toEqual(new Set(["n1", "n2"]));
  await real.quiet();
  expect([...real.seen.values()].filter(({ status }) => status.reason)).toEqual([]);
  expect(real.github.reused).toEqual([]);
});

test("removing a node's label stops new work there and lets its job finish", async () => {
  const { real } = lab;
  const door = await gate();
  const running = real.queue("small", [door.wait]);
  await real.printed(running, "waiting");
  const node = real.nodeOf(running);
  await real.admin.kubectl("label", "node", node, "berth.dev/enabled-");
  onTestFinished(async () => {
    await real.admin.kubectl("label", "node", node, "berth.dev/enabled=true");
  });
  const later = await Promise.all(many(4, "small", "true").map((job) => job.done));
  expect(later.map((job) => real.nodeOf(job))).not.toContain(node);
  door.open();
  expectSuccess(await running.done, ...later);
  await real.quiet();
  await until("the node's agent has left", async () => (await real.release.ownPods("agent")).length === 1);
});

test("kill -9 of the coordinator and the agents mid-burst loses no job and registers no runner twice", async () => {
  const { real } = lab;
  await until(
    "both agents run",
    async () => (await real.release.ownPods("agent")).filter(({ status }) => status.phase === "Running").length === 2,
  );
  const jobs = many(20, "small", "sleep 1");
  await until("the first job starts", () => jobs.some(({ startedAt }) => startedAt));
  await real.kill(await real.leaderPod());
  await until("half have started", () => jobs.filter(({ startedAt }) => startedAt).length >= 8);
  for (const agent of await real.release.ownPods("agent")) await real.kill(agent);
  expectSuccess(...(await Promise.all(jobs.map((job) => job.done))));
  await real.quiet();
  expect(real.github.reused).toEqual([]);
  for (const same of Map.groupBy(real.github.registrations, ({ name }) => name).values()) {
    expect(same.filter(({ uses }) => uses > 0).length).toBeLessThanOrEqual(1);
  }
});

test("a runner's crash is told from success, though run.sh exits 0 for both", async () => {
  const { real } = lab;
  real.github.settings.leaseMs = 2000;
  // A step's parent is the worker, whose parent is the listener.
  const job = await real.job("small", ["kill -9 $(cut -d' ' -f4 /proc/$PPID/stat)"]);
  expect(job.result).toBe("failed");
  await logged(/the runner exited with 137 in the middle of its job/);
  await real.quiet();
});

test("a runner that is killed for lack of memory has its reason recorded, and its JIT config is never used again", async () => {
  const { real } = lab;
  const job = await real.job("tight", [
    "echo 1000 >/proc/$PPID/oom_score_adj; echo 0 >/proc/self/oom_score_adj || true; tail /dev/zero",
  ]);
  expect(job.result).toBe("failed");
  await logged(/memory limit of 200Mi|out of memory/);
  await real.quiet();
  expect(real.github.reused).toEqual([]);
});

test("an image that cannot be pulled and a runner that is too old are named, and jobs run once that is mended", async () => {
  const { real } = lab;
  await real.install({ pools: { ...pools, typo: { runner: { image: "lab.test/runner:typo" } } } });
  const waiting = [real.queue("typo", ["true"])];
  await logged(/the image lab.test\/runner:typo cannot be pulled/);
  expectSuccess(await real.job("small", ["true"]));

  const { settings } = real.github;
  const { minRunnerVersion } = settings;
  settings.minRunnerVersion = "99.0.0";
  waiting.push(real.queue("small", ["true"]));
  await logged(/refuses this version of the runner as too old; set a newer runner.image/);
  expect(real.github.scaleSet("small").session).toBeDefined();
  settings.minRunnerVersion = minRunnerVersion;

  await real.install({ pools: { ...pools, typo: {} } });
  expectSuccess(...(await Promise.all(waiting.map((job) => job.done))));
});

test("a template's command is what the supervisor starts, and orphans are reaped", async () => {
  const { real } = lab;
  const wrapped = runnerWith({
    command: ["/bin/sh", "-c"],
    args: ["WRAPPED='$(GREETING)' exec /home/runner/run.sh"],
    env: [{ name: "GREETING", value: 'a "b"' }],
  });
  await real.install({ pools: { ...pools, wrapped } });
  const job = await real.job("wrapped", [
    { id: "s", run: 'echo "$WRAPPED"; (sleep 0.1 &) ; sleep 0.5; ps -o stat | grep -c Z || true' },
  ]);
  expectSuccess(job);
  expect(job.step("s").output).toBe('a "b"\n0\n');
});
