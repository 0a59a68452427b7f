import { setTimeout as sleep } from "node:timers/promises";
import { tolerate } from "../../shared/kube/client.ts";
import { paths } from "../../shared/kube/paths.ts";
import { persist } from "../../shared/runtime/retry.ts";
import type { Sim } from "../lab/sim/index.ts";
import type { NodeSpec } from "../lab/sim/nodes.ts";

export const NODE: Omit<NodeSpec, "name"> = { cpu: 16 };

export interface Havoc {
  sim: Sim;
  random: () => number;
  /** The runners whose own pod or node a fault has taken. Only their jobs may fail. */
  doomed: Set<string>;
}

export function pick<T>({ random }: Pick<Havoc, "random">, items: T[]): T {
  return items[Math.floor(random() * items.length)] as T;
}

const aWhile = ({ random }: Havoc) => sleep(500 + random() * 3000);
const anyNode = (havoc: Havoc) =>
  pick(
    havoc,
    [...havoc.sim.kubelets.nodes.keys()].filter((name) => name !== "system"),
  );
const ownPod = (havoc: Havoc, component: string) =>
  pick(
    havoc,
    [...havoc.sim.kubelets.pods.values()].filter(
      ({ metadata }) => metadata.labels?.["app.kubernetes.io/component"] === component,
    ),
  );
const runnersOn = ({ sim }: Havoc, node: string) => sim.jobPods("runner").filter(({ spec }) => spec.nodeName === node);

let replacements = 0;
async function replaceNode(havoc: Havoc, lingerMs: number): Promise<void> {
  const [{ sim, doomed }, node] = [havoc, anyNode(havoc)];
  if (sim.kubelets.nodes.get(node)?.scope.signal.aborted) return;
  for (const { metadata } of runnersOn(havoc, node)) doomed.add(metadata.name);
  await sim.kubelets.loseNode(node);
  await sim.addNodes([{ ...NODE, name: `spare${++replacements}` }]);
  await sleep(lingerMs);
  await sim.kubelets.removeNode(node);
}

async function during(havoc: Havoc, settings: object): Promise<void> {
  Object.assign(havoc.sim.github.settings, settings);
  await aWhile(havoc);
  Object.assign(havoc.sim.github.settings, Object.fromEntries(Object.keys(settings).map((key) => [key, 0])));
}

let restarting: Promise<unknown> = Promise.resolve();

/** Each fault with its weight. A fault ends by itself, and may overlap any other. */
export const FAULTS: Record<string, [number, (havoc: Havoc) => unknown]> = {
  "kill the leader": [2, ({ sim, random }) => sim.killLeader(random() * 2000)],
  "delete a coordinator's pod": [
    2,
    (havoc) => havoc.sim.admin.kube.remove(paths.pods("berth", ownPod(havoc, "coordinator").metadata.name)),
  ],
  "kill an agent": [4, (havoc) => havoc.sim.kubelets.kill(ownPod(havoc, "agent"), { downMs: havoc.random() * 3000 })],
  "delete an agent's pod": [
    2,
    (havoc) => havoc.sim.admin.kube.remove(paths.pods("berth", ownPod(havoc, "agent").metadata.name)),
  ],
  "kill the API server": [
    0.7,
    ({ sim: { admin } }) =>
      (restarting = restarting
        .then(() => admin.cluster("stop", "apiserver"))
        .then(() => admin.cluster("start", "apiserver"))),
  ],
  "remove a node": [1, (havoc) => replaceNode(havoc, 0)],
  "lose a node": [1, (havoc) => replaceNode(havoc, 25_000)],
  "kill a runner": [
    2,
    (havoc) => {
      const pod = pick(havoc, havoc.sim.jobPods("runner"));
      havoc.doomed.add(pod.metadata.name);
      havoc.sim.kubelets.kill(pod);
    },
  ],
  "drain a node": [
    2,
    async (havoc) => {
      const [{ kube }, node] = [havoc.sim.admin, anyNode(havoc)];
      const cordon = (unschedulable: boolean) =>
        kube.patch(`${paths.nodes}/${node}`, { spec: { unschedulable } }).catch(tolerate(404));
      const evict = ({ metadata: { name } }: any) =>
        kube.create(`${paths.pods("berth-jobs", name)}/eviction`, {
          apiVersion: "policy/v1",
          kind: "Eviction",
          metadata: { name },
        });
      await Promise.allSettled([cordon(true), ...runnersOn(havoc, node).map(evict), aWhile(havoc)]);
      await persist(() => cordon(false), { signal: havoc.sim.admin.scope.signal });
    },
  ],
  "cut a link": [
    6,
    async (havoc) => {
      const wire = pick(havoc, [...havoc.sim.programs.wires.values()].flat());
      wire.cut();
      await aWhile(havoc);
      wire.mend();
    },
  ],
  "GitHub fails calls": [
    3,
    async (havoc) => {
      havoc.sim.github.faults.random({ rate: 0.25, seed: Math.floor(havoc.random() * 1e9) });
      await aWhile(havoc);
      havoc.sim.github.faults.random({ rate: 0 });
    },
  ],
  "GitHub is slow": [2, (havoc) => during(havoc, { latencyMs: 400 })],
  "GitHub's statistics lag": [2, (havoc) => during(havoc, { statisticsLagMs: 2000, startedLagMs: 500 })],
  "GitHub limits our rate": [
    2,
    (havoc) =>
      havoc.sim.github.faults.limit(
        pick(havoc, ["generateJit", "poll", "removeRunner", "registrationToken"] as const),
        { seconds: 2 },
      ),
  ],
  "GitHub answers late": [1, ({ sim }) => sim.github.faults.hang("generateJit", { ms: 4000 })],
  "GitHub forgets a session": [1, (havoc) => havoc.sim.github.dropSession(pick(havoc, havoc.sim.github.scaleSets))],
  "GitHub expires our tokens": [1, ({ sim }) => sim.github.expireTokens()],
};

export function chooseFault(random: () => number): string {
  let at = random() * Object.values(FAULTS).reduce((sum, [weight]) => sum + weight, 0);
  return Object.entries(FAULTS).find(([, [weight]]) => (at -= weight) < 0)?.[0] ?? "cut a link";
}
