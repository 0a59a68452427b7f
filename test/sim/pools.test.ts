import { expect, test } from "vitest";
import { LabRelease } from "../lab/release.ts";
import { nodes } from "../lab/sim/index.ts";
import { until } from "../lab/until.ts";
import { cpus, HOUR, idle, MINUTE, problem, quiet, running, simulate, skipUntil, succeed } from "./support.ts";

test("50 pools need no more control pods than one, and a node without the label gets nothing", async () => {
  const pools = Object.fromEntries(Array.from({ length: 50 }, (_, index) => [`p${index}`, {}]));
  const sim = await simulate(
    { nodes: [...nodes(2), { name: "a-outsider", cpu: 64, labels: { "berth.dev/enabled": null } }] },
    { pools },
  );
  const used = new Set();
  sim.kubelets.observers.add(({ spec }) => used.add(spec.nodeName));
  await succeed(Object.keys(pools).flatMap((pool) => sim.queue(pool)));
  await quiet(sim);
  expect(sim.kubelets.pods.size).toBe(2 + 2);
  expect(used).not.toContain("a-outsider");
});

test("jobs whose pods are refused for five minutes all run once they are allowed, within maxRunners", async () => {
  const sim = await simulate({ nodes: nodes(2) }, { pools: { a: { maxRunners: 3 } } });
  const quota = (pods: number) => ({
    apiVersion: "v1",
    kind: "ResourceQuota",
    metadata: { name: "q", namespace: "berth-jobs" },
    spec: { hard: { pods } },
  });
  await sim.admin.apply(quota(0));
  await until("the quota applies", async () =>
    (await sim.admin.kubectl("get", "quota", "-n", "berth-jobs")).includes("0/0"),
  );
  let most = 0;
  sim.kubelets.observers.add(() => (most = Math.max(most, sim.github.runners.length)));
  const jobs = sim.queue("a", 10, 100);
  expect(await problem(sim, "a", "Start")).toMatch(/refuses the runner pod.*exceeded quota/);
  await sim.advance(5 * MINUTE, 10_000);
  await sim.admin.apply(quota(100));
  await skipUntil(sim, "all have run", () => jobs.every(({ result }) => result), 2000);
  await succeed(jobs);
  expect(most).toBeLessThanOrEqual(3);
  await sim.catchUp();
  expect((await sim.status()).problems).toEqual([]);
});

test("at maxRunners 1, deleting the busy pod frees the slot, though GitHub counts its job for ten more minutes", async () => {
  const sim = await simulate({ nodes: nodes(1) }, { pools: { a: { maxRunners: 1 } } });
  const first = sim.queue("a", 1, HOUR);
  await running(sim, first);
  const second = sim.queue("a");
  const pod = sim.podOf(first[0]);
  sim.kubelets.kill(pod);
  await sim.admin.kube.remove(`/api/v1/namespaces/berth-jobs/pods/${pod.metadata.name}`, 0);
  await succeed(second);
  expect(first[0].state).toBe("running");
  await sim.advance(11 * MINUTE, MINUTE);
  await quiet(sim);
});

test("a pool that cannot start backs off, says why, and recovers with a new image; other pools go on", async () => {
  const broken = {
    typo: { runner: { image: "lab.test/missing:1" } },
    old: { runner: { image: "lab.test/runner:old" } },
    fine: {},
  };
  const sim = await simulate({ nodes: nodes(2) }, { pools: broken });
  const made = new Set<string>();
  sim.kubelets.observers.add(({ metadata }) => {
    if (metadata.labels?.["berth.dev/role"] === "runner") made.add(metadata.name);
  });
  const jobs = [...sim.queue("typo", 5), ...sim.queue("old", 5)];
  expect(await problem(sim, "typo", "Start")).toMatch(/lab.test\/missing:1 cannot be pulled.*imagePullSecrets/);
  expect(await problem(sim, "old", "Start")).toMatch(/too old; set a newer runner.image/);
  await sim.advance(4 * MINUTE, 2000);
  expect(made.size).toBeLessThan(2 * (2 * 5 + 15));
  expect((await sim.pool("typo")).waits.map(({ message }) => message).join()).toContain("cannot be pulled");
  await succeed(sim.queue("fine"));
  await sim.install({ pools: { typo: {}, old: {}, fine: {} } });
  await succeed(jobs);
  await quiet(sim);
  expect(sim.github.calls.createScaleSet).toBe(3);
});

test("configuration is reloaded live; a bad one is reported and the last good one stays, across a restart too", async () => {
  const sim = await simulate({ nodes: nodes(1) }, { coordinator: { replicas: 1 }, pools: { a: { minRunners: 2 } } });
  await until("two are warm", () => idle(sim).length === 2);
  await sim.install({
    coordinator: { replicas: 1 },
    pools: { a: { minRunners: 1, runner: { resources: { requests: { cpu: 2 }, limits: { cpu: 1 } } } } },
  });
  const message = /the last good one stays: pools.a.runner.resources.requests.cpu: 2 is above the limit of 1/;
  expect(await problem(sim, undefined, "Config")).toMatch(message);
  await sim.killLeader();
  await succeed(sim.queue("a", 3));
  expect(await problem(sim, undefined, "Config")).toMatch(message);
  await sim.install({ coordinator: { replicas: 1 }, pools: { a: { minRunners: 1 }, b: {} } });
  await succeed(sim.queue("b"));
  await until("one is warm", () => sim.github.runners.length === 1);
  await sim.catchUp();
  expect((await sim.status()).problems).toEqual([]);
});

test("the dry run names a missing storage class, a refusal and injected limits", async () => {
  const sim = await simulate({ nodes: nodes(1) });
  const privileged = {
    template: { spec: { containers: [{ name: "runner", securityContext: { privileged: true } }] } },
  };
  await sim.install({ pools: {} });
  const limits = [{ type: "Container", min: { cpu: "10m" }, default: { cpu: "4" } }];
  await sim.admin.apply({
    apiVersion: "v1",
    kind: "LimitRange",
    metadata: { name: "l", namespace: "berth-jobs" },
    spec: { limits },
  });
  await sim.install({
    pools: {
      disk: { mode: "kubernetes", workspace: { storageClassName: "gp3" } },
      root: { runner: privileged },
      min: { mode: "kubernetes" },
      plain: {},
    },
  });
  expect(await problem(sim, "disk", "Pods")).toMatch(/no class gp3.*the cluster has lab/);
  expect(await problem(sim, "root", "Pods")).toMatch(/PodSecurity.*jobs.podSecurity/);
  expect(await problem(sim, "min", "Pods")).toMatch(/refuses the workflow pod.*minimum cpu/);
  await succeed(sim.queue("plain"));
  expect((await sim.pool("plain")).notes).toEqual(["the cluster limits cpu of the runner pod's container runner to 4"]);
});

test("warm runners follow the clock in a named time zone, and busy ones are untouched", async () => {
  const schedules = [{ cron: "* 8-17 * * 1-5", timeZone: "Asia/Tokyo", minRunners: 5, spareRoom: 2 }];
  const sim = await simulate({ nodes: nodes(1) });
  const goTo = (weekday: number, hour: number) => {
    const tokyo = new Date(sim.clock.now() + 9 * HOUR);
    const ms =
      ((weekday - tokyo.getUTCDay()) * 24 + hour - tokyo.getUTCHours()) * HOUR - tokyo.getUTCMinutes() * MINUTE;
    sim.clock.advance(ms > 0 ? ms : ms + 7 * 24 * HOUR);
  };
  goTo(0, 12);
  await sim.install({ pools: { a: { schedules } } });
  await sim.ready();
  expect((await sim.pool("a")).minRunners).toBe(0);
  goTo(1, 17);
  await until("five are warm, with spare room", () => idle(sim).length === 5 && sim.jobPods("scout").length === 2);
  const job = sim.queue("a", 1, 2 * HOUR);
  await running(sim, job);
  await until("five are warm again", () => idle(sim).length === 5);
  await sim.catchUp();
  goTo(1, 18);
  await until("only the busy one is left", () => sim.jobPods().length === 1);
  await sim.advance(2 * HOUR, HOUR);
  await succeed(job);
});

test("of two clusters behind one label, a paused one gets no job, and one with intake: fit only what fits", async () => {
  const sim = await simulate({
    nodes: [
      { name: "east", cpu: "4100m", labels: { at: "east" } },
      { name: "west", cpu: 64, labels: { at: "west" } },
    ],
  });
  const west = new LabRelease(sim.admin, sim.github.url, "west");
  const pool = (at: string, more: object) => ({
    labels: ["linux"],
    ...cpus(1, { template: { spec: { nodeSelector: { at } } } }),
    ...more,
  });
  await west.prepare();
  await sim.install({ pools: { east: pool("east", { maxRunners: 0, minRunners: 2 }) } });
  await sim.catchUp();
  await sim.install({ pools: { west: pool("west", {}) } }, west);
  const first = sim.queue("linux", 10);
  await succeed(first);
  expect(first.filter(({ runnerName }) => runnerName?.startsWith("east"))).toEqual([]);

  await sim.install({
    pools: { east: pool("east", { intake: "fit" }), twin: { ...pool("east", { intake: "fit" }), labels: [] } },
  });
  const promised = () => ["east", "twin"].map((name) => sim.github.scaleSet(name).session?.capacity);
  await until("the two pools split the room", () => promised().join() === "2,2");
  const second = sim.queue("linux", 10, HOUR);
  await until("all run", () => second.every(({ startedAt }) => startedAt));
  expect(second.filter(({ runnerName }) => runnerName?.startsWith("east")).length).toBeGreaterThanOrEqual(2);
  expect(second.every(({ assignments }) => assignments === 1)).toBe(true);
  await sim.catchUp();
  expect(sim.jobPods("scout")).toEqual([]);
});

test("500 jobs in one pool do not starve another, and weights split the cluster", async () => {
  const sim = await simulate(
    { nodes: nodes(2, { cpu: "8100m" }) },
    {
      pools: {
        flood: { ...cpus(1), intake: "elastic", maxRunners: 40 },
        heavy: { ...cpus(1), weight: 3, maxRunners: 20 },
      },
    },
  );
  const flood = sim.queue("flood", 500, 3 * MINUTE);
  const busy = (pool: string) => sim.github.statistics(pool).totalBusyRunners;
  await until("the flood fills the cluster", () => busy("flood") === 16);
  sim.queue("heavy", 40, HOUR);
  await until("the other pool waits", async () =>
    (await sim.pool("heavy")).waits.some(({ reason }) => reason === "no-room"),
  );
  expect((await sim.pool("heavy")).waits[0].message).toMatch(
    /^needs 1 CPU, 1Gi memory: 2 nodes are short of CPU, 1 is not opted in/,
  );
  await sim.advance(3 * MINUTE, 3 * MINUTE);
  await until(
    "the cluster is full again",
    () => flood.filter(({ result }) => result).length >= 16 && busy("flood") + busy("heavy") === 16,
  );
  expect(busy("heavy")).toBeGreaterThanOrEqual(11);
});

test("a large berth gets its turn under a steady stream of small ones", async () => {
  const sim = await simulate(
    { nodes: nodes(2, { cpu: "4100m" }) },
    { pools: { small: { ...cpus(1), maxRunners: 10 }, large: cpus(4) } },
  );
  const small = Array.from({ length: 300 }, (_, index) => sim.queue("small", 1, 20_000 + (index % 7) * 9000)).flat();
  await until("the cluster is full", () => sim.github.statistics("small").totalBusyRunners === 8);
  const large = sim.queue("large");
  await skipUntil(sim, "the large job has run", () => large[0].result, 4000);
  await succeed(large);
  expect(small.filter(({ startedAt }) => startedAt).length).toBeLessThan(60);
});
