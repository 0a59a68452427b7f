import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { paths } from "../../shared/kube/paths.ts";
import { nodes, type Sim } from "../lab/sim/index.ts";
import { until } from "../lab/until.ts";
import { cpus, HOUR, idle, MINUTE, nextCall, quiet, running, simulate, skipUntil, succeed } from "./support.ts";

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
  await sim.catchUp();
  sim.github.faults.hang("removeRunner", { ms: 1500 });
  const evicted = evict(sim, runner.name);
  await until("its removal is under way", () => sim.github.calls.removeRunner === 1);
  const [job] = sim.queue("a", 1, MINUTE);
  await evicted;
  await sim.advance(MINUTE, MINUTE);
  await succeed([job]);
  expect(job.runnerName).toBe(runner.name);

  const jobs = [];
  for (let round = 0; round < 25; round++) {
    const { name } = await until("a runner is idle", () => idle(sim).find((each) => !each.job));
    const tried = evict(sim, name).catch(() => {});
    // This waits for nothing: it makes the job arrive at another point of the eviction in each round.
    await sleep(round);
    jobs.push(...sim.queue("a", 1, 200));
    await Promise.all([tried, jobs[round].done]);
  }
  await succeed(jobs);
});

test("each sign of a node's end retires its idle runners, and only a notice stops its jobs", async () => {
  const drains = [
    { spec: { unschedulable: true } },
    taint("ToBeDeletedByClusterAutoscaler"),
    taint("karpenter.sh/disrupted"),
    taint("aws-node-termination-handler/rebalance-recommendation"),
  ];
  const notices = [
    taint("cloud.google.com/impending-node-termination"),
    condition({ type: "Ready", status: "False", message: "node is shutting down" }),
    condition({ type: "PreemptionScheduled", status: "True" }),
  ];
  const signs = [...drains, ...notices];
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
  await Promise.all(signs.map((patch, index) => patchNode(sim, `s${index + 1}`, patch)));
  await until("no runner is idle", () => idle(sim).length === 0);
  for (const job of jobs.slice(drains.length)) {
    expect(await job.done).toMatchObject({ result: "failed", lost: false });
    expect(await failure(sim, job.runnerName)).toMatchObject({
      kind: "lost",
      job: { url: expect.stringContaining("/acme/shop/actions/runs/") },
    });
  }
  await sim.advance(HOUR, HOUR);
  await succeed(jobs.slice(0, drains.length));
});

test("with the coordinator away, the agent protects what is busy, passes notices on, and cleans up", async () => {
  const sim = await simulate({ nodes: nodes(1) }, { pools: { a: { minRunners: 1 } } });
  await until("a runner is idle", () => idle(sim).length === 1);
  await sim.catchUp();
  await sim.scaleCoordinators(0);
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
  /** The coordinator asks for the runs of lost jobs every 30 s. */
  const nextCheck = () => {
    sim.skip(31_000);
    return nextCall(sim, "getRun");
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
  await cancelled.done;
  await nextCheck();
  expect(lost.rerun).toBeUndefined();
  await sim.killLeader();
  await sim.advance(HOUR, HOUR);
  sim.skip(31_000);
  await until("the lost job is re-run", () => lost.rerun);
  expect(slow.result).toBe("succeeded");
  const listings = sim.github.calls.listRunJobs;
  await lose(lost.rerun);
  sim.skip(31_000);
  await until("the run's jobs are read again", () => sim.github.calls.listRunJobs > listings);
  await sim.catchUp();
  expect(sim.github.calls.rerunJob + sim.github.calls.rerunFailedJobs).toBe(1);
  expect([lost.rerun?.rerun, flaky.rerun, lostThenCancelled.rerun, notOptedIn.rerun]).toEqual([
    undefined,
    undefined,
    undefined,
    undefined,
  ]);
});
