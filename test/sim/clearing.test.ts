import { expect, test } from "vitest";
import { paths } from "../../shared/kube/paths.ts";
import { podRoom } from "../../shared/pods/room.ts";
import { nodes, type Sim } from "../lab/sim/index.ts";
import { until } from "../lab/until.ts";
import { cpus, HOUR, quiet, running, simulate, skipUntil, succeed } from "./support.ts";

const sleeper = (cpu: number, priorityClassName?: string) => ({
  priorityClassName,
  containers: [{ name: "c", image: "any", resources: { requests: { cpu: String(cpu) } } }],
  nodeSelector: { "berth.dev/enabled": "true" },
});

const priorityClass = (name: string, value: number) => ({
  apiVersion: "scheduling.k8s.io/v1",
  kind: "PriorityClass",
  metadata: { name },
  value,
});

/** A Deployment, so that each pod that gives way is replaced by one that wants its room back. */
async function overprovision(sim: Sim, replicas: number, cpu: number): Promise<void> {
  const labels = { app: "filler" };
  await sim.admin.apply(priorityClass("filler", -1), {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: "filler", namespace: "default" },
    spec: {
      replicas,
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: sleeper(cpu, "filler") },
    },
  });
  await until("the fillers hold the room", async () =>
    (await sim.status()).nodes.some(({ room }) => room?.reclaimable.cpu === replicas * cpu * 1000),
  );
}

/** The pods of the namespace `default` that the scheduler has preempted, from now on. */
function victims(sim: Sim): Set<string> {
  const names = new Set<string>();
  sim.kubelets.observers.add(({ metadata, status }) => {
    const preempted = status.conditions?.some(({ reason }: any) => reason === "PreemptionByScheduler");
    if (preempted && metadata.namespace === "default") names.add(metadata.name);
  });
  return names;
}

test("overprovisioning pods give way to an usher that asks for no more than the berths need", async () => {
  const sim = await simulate({ nodes: nodes(1, { cpu: "6100m" }) }, { pools: { a: cpus(2) } });
  await sim.admin.kube.create(paths.pods("default"), { metadata: { name: "neighbour" }, spec: sleeper(2) });
  await overprovision(sim, 4, 1);
  const preempted = victims(sim);
  const usherCpus = new Set<number>();
  sim.kubelets.observers.add((pod) => {
    if (pod.metadata.labels?.["berth.dev/role"] === "usher") usherCpus.add(podRoom(pod).cpu);
  });
  const first = sim.queue("a", 1, HOUR);
  await running(sim, first);
  expect([...usherCpus]).toEqual([2000]);
  // Two would do, but the scheduler preempts again if it retries the usher before it has seen both victims leave.
  expect(preempted.size).toBeGreaterThanOrEqual(2);
  expect([...preempted].filter((name) => !name.startsWith("filler-"))).toEqual([]);
  await succeed(sim.queue("a", 6, 100));
  await sim.advance(HOUR, HOUR);
  await succeed(first);
  await quiet(sim);
  expect(preempted).not.toContain("neighbour");
});

test("neighbours that compete with scouts and fillers for the same room are never preempted", async () => {
  const sim = await simulate({ nodes: nodes(1, { cpu: "4100m" }) }, { pools: { a: cpus(1) } });
  await overprovision(sim, 2, 1);
  await sim.admin.apply({ ...priorityClass("modest", 10), preemptionPolicy: "PreemptLowerPriority" });
  const preempted = victims(sim);
  const policies = new Set<string>();
  sim.kubelets.observers.add(({ metadata, spec }) => {
    if (metadata.namespace === "berth-jobs" && spec.priority > 0) policies.add(spec.preemptionPolicy);
  });
  const jobs = sim.queue("a", 60, 300);
  let landed = 0;
  const ended = () => jobs.filter(({ result }) => result).length;
  /** Makes one neighbour after another. Each stays until a few more jobs have come and gone. */
  async function compete(name: string, priorityClassName?: string): Promise<void> {
    for (let turn = 0; ended() < jobs.length; turn++) {
      const pod = { metadata: { name: `${name}-${turn}` }, spec: sleeper(1, priorityClassName) };
      const { metadata } = await sim.admin.kube.create<any>(paths.pods("default"), pod);
      const goal = Math.min(ended() + 3, jobs.length);
      await until("more jobs have ended", () => ended() >= goal);
      if (sim.kubelets.pods.get(metadata.uid)?.spec.nodeName) landed++;
      await sim.admin.kube.remove(paths.pods("default", metadata.name), 0);
    }
  }
  // A modest neighbour may itself preempt a plain one, so only the Events tell which preemptions were ours.
  await Promise.all([succeed(jobs), compete("plain"), compete("modest", "modest")]);
  const ours = new Set<string>();
  const events = await sim.admin.kube.list<any>(paths.events("default"), { fieldSelector: "reason=Preempted" });
  for (const { involvedObject, related } of events)
    if (related.namespace === "berth-jobs") ours.add(involvedObject.name);
  expect([...ours].filter((name) => !name.startsWith("filler-"))).toEqual([]);
  expect([landed > 0, preempted.size > 0, [...policies]]).toEqual([true, true, ["Never"]]);
});

test.for([
  ["the node has no pod slot for one", { pods: 3 }, []],
  ["a LimitRange refuses one", { cpu: "2100m" }, [{ type: "Container", min: { cpu: "10m" } }]],
] as const)("scouts give way without a fence, where %s", async ([, node, limits]) => {
  const sim = await simulate({}, { pools: { a: cpus(1) } });
  const metadata = { name: "l", namespace: "berth-jobs" };
  if (limits.length > 0) await sim.admin.apply({ apiVersion: "v1", kind: "LimitRange", metadata, spec: { limits } });
  const jobs = sim.queue("a", 8, 100);
  await until("scouts wait", () => sim.jobPods("scout").length === 8);
  await sim.addNodes(nodes(1, node));
  await skipUntil(sim, "all have run", () => jobs.every(({ result }) => result), 500);
  await succeed(jobs);
});
