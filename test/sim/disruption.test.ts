import { expect, test } from "vitest";
import { paths } from "../../shared/kube/paths.ts";
import { nodes, type Sim } from "../lab/sim/index.ts";
import { until } from "../lab/until.ts";
import { cpus, HOUR, idle, MINUTE, quiet, running, simulate, skipUntil, succeed } from "./support.ts";

const evict = (sim: Sim, name: string) =>
  sim.admin.kube.create(`${paths.pods("berth-jobs", name)}/eviction`, {
    apiVersion: "policy/v1",
    kind: "Eviction",
    metadata: { name },
  });
const taint = (key: string) => ({ spec: { taints: [{ key, effect: "NoSchedule" }] } });
const condition = (fields: object) => ({ status: { conditions: [fields] } });
const patchNode = (sim: Sim, name: string, patch: object) =>
  sim.admin.kube.patch(`${paths.nodes}/${name}${"status" in patch ? "/status" : ""}`, patch);
const failure = (sim: Sim, berth?: string) =>
  until("the failure is recorded", async () => (await sim.status()).failures.find((each) => each.berth === berth));

test("a job that arrives while its idle runner is being evicted still runs", async () => {
  const sim = await simulate({ nodes: nodes(1) }, { pools: { a: { minRunners: 1 } } });
  const runner = await until("a runner is idle", () => idle(sim)[0]);
  sim.github.faults.hang("removeRunner", { ms: 1500 });
  await evict(sim, runner.name);
  await until("its removal is under way", () => sim.github.calls.removeRunner === 1);
  const [job] = sim.queue("a", 1, 4000);
  await succeed([job]);
  expect(job.runnerName).toBe(runner.name);

  const jobs = [];
  for (let round = 0; round < 25; round++) {
    const { name } = await until("a runner is idle", () => idle(sim).find((each) => !each.job));
    const evicted = evict(sim, name).catch(() => {});
    await sim.advance(1, 1, round);
    jobs.push(...sim.queue("a", 1, 200));
    await Promise.all([evicted, jobs[round].done]);
  }
  await succeed(jobs);
});

test("each sign of a node's end retires its idle runners, and only a notice stops its jobs", async () => {
  const signs: [object, boolean][] = [
    [{ spec: { unschedulable: true } }, false],
    [taint("ToBeDeletedByClusterAutoscaler"), false],
    [taint("karpenter.sh/disrupted"), false],
    [taint("aws-node-termination-handler/rebalance-recommendation"), false],
    [taint("cloud.google.com/impending-node-termination"), true],
    [condition({ type: "Ready", status: "False", message: "node is shutting down" }), true],
    [condition({ type: "PreemptionScheduled", status: "True" }), true],
  ];
  const on = (at: string) => ({
    minRunners: 1,
    runner: {
      template: { spec: { nodeSelector: { "kubernetes.io/hostname": at }, tolerations: [{ operator: "Exists" }] } },
    },
  });
  const sim = await simulate(
    { nodes: nodes(signs.length) },
    { pools: Object.fromEntries(signs.map((_, index) => [`p${index}`, on(`s${index + 1}`)])) },
  );
  const jobs = signs.flatMap((_, index) => sim.queue(`p${index}`, 1, HOUR));
  await running(sim, jobs);
  await until("each pool has an idle runner too", () => idle(sim).length === signs.length);
  await Promise.all(signs.map(([patch], index) => patchNode(sim, `s${index + 1}`, patch)));
  await until("no runner is idle", () => idle(sim).length === 0);
  for (const job of jobs.filter((_, index) => signs[index][1])) {
    expect(await job.done).toMatchObject({ result: "failed", lost: false });
    expect(await failure(sim, job.runnerName)).toMatchObject({
      kind: "lost",
      job: { url: expect.stringContaining("/acme/shop/actions/runs/") },
    });
  }
  await sim.advance(HOUR, HOUR);
  await succeed(jobs.filter((_, index) => !signs[index][1]));
});

test("with the coordinator away, the agent protects what is busy, passes notices on, and cleans up", async () => {
  const sim = await simulate({ nodes: nodes(1) }, { pools: { a: { minRunners: 1 } } });
  await until("a runner is idle", () => idle(sim).length === 1);
  await sim.admin.kubectl("scale", "-n", "berth", "deployment/berth-coordinator", "--replicas=0");
  await until("no coordinator runs", async () => (await sim.release.ownPods("coordinator")).length === 0);
  const [job] = sim.queue("a", 1, HOUR);
  await running(sim, [job]);
  await expect(evict(sim, job.runnerName ?? "")).rejects.toThrow(/disruption budget/);
  await patchNode(sim, "s1", taint("cloud.google.com/impending-node-termination"));
  expect(await job.done).toMatchObject({ result: "failed", lost: false });
  await quiet(sim);
});

test("the berths and registrations of a lost node are freed, and the reason is recorded", async () => {
  const sim = await simulate({ nodes: nodes(3) }, { pools: { a: { ...cpus(3), minRunners: 1, maxRunners: 2 } } });
  for (const lose of ["loseNode", "removeNode"] as const) {
    const [job] = sim.queue("a", 1, HOUR);
    await running(sim, [job]);
    const warm = await until("a runner is idle", () => idle(sim)[0]);
    const node = sim.podOf(job).spec.nodeName;
    await sim.kubelets[lose](node);
    const next = sim.queue("a", 2);
    await skipUntil(sim, "other jobs have run", () => next.every(({ result }) => result));
    await succeed(next);
    expect([job.state, warm.state]).toEqual(["running", "removed"]);
    await skipUntil(
      sim,
      "its pods are gone",
      () => job.result && sim.jobPods().every(({ spec }) => spec.nodeName !== node),
      MINUTE,
    );
    expect(await failure(sim, job.runnerName)).toMatchObject({
      kind: "lost",
      node,
      message: `the node ${node} was lost`,
    });
  }
});

test("a lost job is re-run once its run completes, across a restart and a bounded number of times; no other job is", async () => {
  const sim = await simulate(
    { nodes: nodes(1) },
    { coordinator: { replicas: 1 }, pools: { again: { reruns: 1 }, once: {} } },
  );
  const spec = (name: string, ms: number, result?: "failed") => ({ name, labels: ["again"], simulate: { ms, result } });
  const lose = async (job: any) => {
    await running(sim, [job]);
    await sim.admin.kube.remove(paths.pods("berth-jobs", job.runnerName), 5);
    await job.done;
    await failure(sim, job.runnerName);
  };
  const [lost, flaky, slow] = sim.github.queueRun([
    spec("lost", 9 * HOUR),
    spec("flaky", 0, "failed"),
    spec("slow", HOUR),
  ]);
  const [lostThenCancelled, cancelled] = sim.github.queueRun([spec("lost", 9 * HOUR), spec("cancelled", 9 * HOUR)]);
  const [notOptedIn] = sim.queue("once", 1, 9 * HOUR);
  for (const job of [lost, lostThenCancelled, notOptedIn]) await lose(job);
  sim.github.cancel(cancelled);
  await sim.advance(2 * MINUTE, 31_000, 1100);
  expect(lost.rerun).toBeUndefined();
  await sim.killLeader();
  await skipUntil(sim, "the lost job is re-run", () => lost.rerun, 10 * MINUTE);
  expect(slow.result).toBe("succeeded");
  await lose(lost.rerun);
  await sim.advance(2 * MINUTE, 31_000, 1100);
  expect(sim.github.calls.rerunJob + sim.github.calls.rerunFailedJobs).toBe(1);
  expect([lost.rerun?.rerun, flaky.rerun, lostThenCancelled.rerun, notOptedIn.rerun]).toEqual([
    undefined,
    undefined,
    undefined,
    undefined,
  ]);
});
