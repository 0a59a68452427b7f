import { expect, test } from "vitest";
import { Autoscaler } from "../lab/sim/autoscaler.ts";
import { nodes, type Sim } from "../lab/sim/index.ts";
import { until } from "../lab/until.ts";
import { cpus, HOUR, idle, MINUTE, problem, quiet, running, simulate, skipUntil, succeed } from "./support.ts";

const KINDS = ["cluster-autoscaler", "karpenter"] as const;

/** Skips time, with a scan of the autoscaler at each step, until `check` holds. */
function scaleUntil(sim: Sim, scaler: Autoscaler, what: string, check: () => unknown) {
  const scanAndCheck = async () => {
    if (await scaler.tick()) await sim.catchUp();
    return check();
  };
  return skipUntil(sim, what, scanAndCheck, 20_000);
}

test("with Windows nodes that sort first and are emptiest, every pod lands on its own OS", async () => {
  const sim = await simulate({
    nodes: [...nodes(2, { os: "windows", cpu: 128 }, "a-win"), { name: "z-arm", arch: "arm64" }, { name: "z-linux" }],
  });
  const pods = new Map<string, any>();
  sim.kubelets.observers.add((pod) => pod.spec.nodeName && pods.set(pod.metadata.name, pod));
  const windows = { os: "windows", spareRoom: 1, runner: { image: "lab.test/runner-windows:1" } };
  await sim.release.helm({ pools: { linux: { spareRoom: 1, mode: "kubernetes" }, arm: { arch: "arm64" }, windows } });
  const jobs = [...sim.queue("linux", 4), ...sim.queue("arm", 4), ...sim.queue("windows", 4)];
  await succeed(jobs);
  await until("both scouts have landed", () => sim.jobPods("scout").filter(({ spec }) => spec.nodeName).length === 2);
  await sim.release.uninstall();
  const kinds = new Set<string>();
  for (const { metadata, spec } of pods.values()) {
    const { labels } = metadata;
    const os = spec.nodeName.startsWith("a-win") ? "windows" : "linux";
    expect([spec.os.name, spec.nodeSelector["kubernetes.io/os"]]).toEqual([os, os]);
    if (labels["berth.dev/pool"]) expect(os === "windows").toBe(labels["berth.dev/pool"] === "windows");
    if (labels["berth.dev/pool"] === "arm") expect(spec.nodeName).toBe("z-arm");
    kinds.add(`${os} ${labels["berth.dev/role"] ?? labels["app.kubernetes.io/component"]}`);
  }
  expect([...kinds].sort()).toEqual([
    "linux agent",
    "linux coordinator",
    "linux drain",
    "linux runner",
    "linux scout",
    "windows agent",
    "windows runner",
    "windows scout",
  ]);
});

test.for(KINDS)(
  "under %s, a GPU job outwaits a 12-minute boot and a 5-minute pull, and its node goes afterwards",
  async (kind) => {
    const taints = [{ key: "accelerator", value: "a10", effect: "NoSchedule" }];
    const runner = {
      resources: { requests: { cpu: 6, "nvidia.com/gpu": 1 } },
      template: { spec: { tolerations: taints } },
    };
    const sim = await simulate(
      { github: { reassignDelayMs: MINUTE, jitValidMs: 2 * MINUTE } },
      { pools: { gpu: { runner } } },
    );
    const groups = [{ name: "cpu" }, { name: "gpu", taints, resources: { "nvidia.com/gpu": "1" }, pullMs: 5 * MINUTE }];
    const scaler = new Autoscaler(sim, { kind, groups, bootMs: 12 * MINUTE });
    const scouts = new Set<string>();
    sim.kubelets.observers.add(({ metadata }) => {
      if (metadata.labels?.["berth.dev/role"] === "scout" && scaler.nodes.length === 0) scouts.add(metadata.name);
    });
    const [job] = sim.queue("gpu", 1, 2 * MINUTE);
    await scaleUntil(sim, scaler, "the node has booted", () => scaler.nodes.length > 0);
    expect(scouts.size, "one scout outlasts every dip in demand").toBe(1);
    await until("the runner pod is bound", () => sim.jobPods("runner")[0]?.spec.nodeName);
    await scaleUntil(sim, scaler, "the job has run", () => job.result);
    await succeed([job]);
    expect(job.assignments).toBeGreaterThanOrEqual(3);
    expect([...scaler.history.keys()]).toEqual(["gpu-1"]);
    await scaleUntil(sim, scaler, "the node is gone", () => scaler.nodes.length === 0);
  },
);

test("a 500-job burst asks for all its nodes at once", async () => {
  const sim = await simulate({}, { pools: { a: cpus(1) } });
  const scaler = new Autoscaler(sim, {
    kind: "cluster-autoscaler",
    groups: [{ name: "big", cpu: "50100m", memory: "100Gi" }],
    bootMs: 0,
  });
  const jobs = sim.queue("a", 500, HOUR);
  await until("500 scouts wait", () => sim.jobPods("scout").filter(({ status }) => status.conditions).length === 500);
  await scaler.tick();
  expect(scaler.nodes).toHaveLength(10);
  await until("all run", () => jobs.every(({ startedAt }) => startedAt), 300_000);
  await until("no scout is left", () => sim.jobPods("scout").length === 0);
});

test("scouts that fill a quota give it up to the berths that they stand for", async () => {
  const sim = await simulate({}, { pools: { a: {} } });
  await sim.admin.apply({
    apiVersion: "v1",
    kind: "ResourceQuota",
    metadata: { name: "q", namespace: "berth-jobs" },
    spec: { hard: { pods: 4 } },
  });
  await until("the quota applies", async () =>
    (await sim.admin.kubectl("get", "quota", "-n", "berth-jobs")).includes("0/4"),
  );
  const jobs = sim.queue("a", 10);
  expect(await problem(sim, "a", "Scouts")).toMatch(/exceeded quota/);
  await sim.addNodes(nodes(1, { cpu: "1100m" }));
  await succeed(jobs);
});

test("a scout that lands where no agent comes gets a deadline and a reason", async () => {
  const sim = await simulate({}, { agent: { image: "lab.test/missing:1" }, pools: { a: {} } });
  await sim.addNodes(nodes(1));
  sim.queue("a");
  const { metadata } = await until("a scout has landed", () => sim.jobPods("scout").find(({ spec }) => spec.nodeName));
  await skipUntil(sim, "it is replaced", () => !sim.kubelets.pods.has(metadata.uid), 30_000);
  expect(await problem(sim, undefined, "Agents")).toMatch(/no agent has come to s1 in 5 minutes/);
  await until("the wait says so", async () => (await sim.pool("a")).waits[0]?.message.includes("without an agent"));
});

test.for(KINDS)("under %s, a busy runner keeps its node, and idle ones do not keep theirs", async (kind) => {
  const sim = await simulate({}, { pools: { a: { ...cpus(1), minRunners: 1 } } });
  const scaler = new Autoscaler(sim, { kind, groups: [{ name: "n", cpu: "3100m" }], bootMs: MINUTE });
  const [long] = sim.queue("a", 1, 2 * HOUR);
  const short = sim.queue("a", 2, 20 * MINUTE);
  await scaleUntil(
    sim,
    scaler,
    "the jobs run, and one runner is warm",
    () => [long, ...short].every(({ startedAt }) => startedAt) && idle(sim).length === 1,
  );
  await running(sim, [long]);
  expect(scaler.nodes).toHaveLength(2);
  expect(sim.podOf(long).metadata.annotations).toMatchObject({
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    "karpenter.sh/do-not-disrupt": "true",
  });
  await scaleUntil(
    sim,
    scaler,
    "one node holds both runners",
    () => scaler.nodes.length === 1 && idle(sim).length === 1,
  );
  expect([long.state, scaler.nodes]).toEqual(["running", [sim.podOf(long).spec.nodeName]]);
  await sim.advance(2 * HOUR, HOUR);
  await succeed([long, ...short]);
  await sim.install({ pools: { a: cpus(1) } });
  await scaleUntil(sim, scaler, "no node is left", () => scaler.nodes.length === 0);
  await quiet(sim);
});
