// The faults of a chaos run. Each ends by itself, may overlap any other, and rejects unless it has seen its own effect.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { hasStatus, tolerate } from "../../shared/kube/client.ts";
import { paths } from "../../shared/kube/paths.ts";
import { persist } from "../../shared/runtime/retry.ts";
import type { RequestRecord } from "../lab/github/server.ts";
import type { Sim } from "../lab/sim/index.ts";
import type { NodeSpec } from "../lab/sim/nodes.ts";
import { until } from "../lab/until.ts";

export const NODE: Omit<NodeSpec, "name"> = { cpu: 16 };

export interface FaultContext {
  sim: Sim;
  random: () => number;
  /** The runners whose own pod or node a fault has taken. Only their jobs may fail. */
  doomed: Set<string>;
}

export function pick<T>(random: () => number, items: T[]): T {
  assert(items.length > 0, "there is nothing to choose from");
  return items[Math.floor(random() * items.length)] as T;
}

/** How long a fault lasts. */
const aWhile = ({ random }: FaultContext) => sleep(500 + random() * 3000);

const runnersOn = (sim: Sim, node: string) => sim.jobPods("runner").filter(({ spec }) => spec.nodeName === node);

function nodeWithRunners({ sim, random }: FaultContext): string {
  const alive = [...sim.kubelets.nodes.keys()].filter((name) => sim.kubelets.isAlive(name));
  const used = alive.filter((name) => runnersOn(sim, name).length > 0);
  return pick(random, used);
}

function runningPod({ sim, random }: FaultContext, component: "agent" | "coordinator"): any {
  const isRunning = ({ metadata, spec, status }: any) =>
    status.phase === "Running" && !metadata.deletionTimestamp && sim.kubelets.isAlive(spec.nodeName);
  return pick(random, sim.ownPods(component).filter(isRunning));
}

async function killLeader({ sim, random }: FaultContext): Promise<void> {
  assert(await sim.killLeader(random() * 2000), "no leader was running");
}

async function killAgent(context: FaultContext): Promise<void> {
  const downMs = context.random() * 3000;
  assert(context.sim.kubelets.kill(runningPod(context, "agent"), { downMs }), "the agent was down already");
}

async function killRunner({ sim, random, doomed }: FaultContext): Promise<void> {
  const started = sim.jobPods("runner").filter(({ metadata }) => sim.programs.runnerStages.has(metadata.name));
  const pod = pick(random, started);
  assert(sim.kubelets.kill(pod), "the runner had ended already");
  doomed.add(pod.metadata.name);
}

async function deletePod(context: FaultContext, component: "agent" | "coordinator"): Promise<void> {
  const { admin, kubelets } = context.sim;
  const { namespace, name, uid } = runningPod(context, component).metadata;
  await admin.kube.remove(paths.pods(namespace, name));
  await until(`${name} is gone`, () => !kubelets.pods.has(uid));
}

let isApiServerRestarting = false;
async function killApiServer({ sim: { admin } }: FaultContext): Promise<void> {
  assert(!isApiServerRestarting, "the API server was down already");
  isApiServerRestarting = true;
  try {
    await admin.cluster("stop", "apiserver");
    await assert.rejects(admin.kube.get("/version"), "the API server still answers");
  } finally {
    await admin.cluster("start", "apiserver");
    isApiServerRestarting = false;
  }
}

let replacements = 0;
/** A machine dies, another takes its place, and the dead one's Node is removed after `lingerMs`. */
async function replaceNode(context: FaultContext, lingerMs: number): Promise<void> {
  const { sim, doomed } = context;
  const node = nodeWithRunners(context);
  for (const { metadata } of runnersOn(sim, node)) doomed.add(metadata.name);
  await sim.kubelets.loseNode(node);
  await sim.addNodes([{ ...NODE, name: `spare${++replacements}` }]);
  await sleep(lingerMs);
  await sim.kubelets.removeNode(node);
}

async function drainNode(context: FaultContext): Promise<void> {
  const { sim } = context;
  const { kube } = sim.admin;
  const node = nodeWithRunners(context);
  const cordon = (unschedulable: boolean) => kube.patch(`${paths.nodes}/${node}`, { spec: { unschedulable } });
  const evict = ({ metadata: { name } }: any) =>
    kube.create(`${paths.pods("berth-jobs", name)}/eviction`, {
      apiVersion: "policy/v1",
      kind: "Eviction",
      metadata: { name },
    });
  try {
    await cordon(true);
    const evictions = await Promise.allSettled(runnersOn(sim, node).map(evict));
    // 429 is the disruption budget, which protects a busy runner.
    const reachedRunner = evictions.some((each) => each.status === "fulfilled" || hasStatus(each.reason, 429));
    assert(reachedRunner, "no eviction reached a runner");
    await aWhile(context);
  } finally {
    await persist(() => cordon(false).catch(tolerate(404)), { signal: sim.admin.scope.signal });
  }
}

async function cutLink(context: FaultContext): Promise<void> {
  const inUse = [...context.sim.programs.wires.values()].flat().filter(({ isInUse }) => isInUse);
  const wire = pick(context.random, inUse);
  wire.cut();
  await aWhile(context);
  wire.mend();
}

/** Waits for a call to GitHub that begins from now on and passes `check`. */
async function callAffected({ sim }: FaultContext, check: (call: RequestRecord) => boolean): Promise<void> {
  const from = sim.github.now();
  await until(
    "a call to GitHub meets it",
    () => sim.github.requests.some((call) => call.at >= from && check(call)),
    10_000,
  );
}

async function failCalls(context: FaultContext): Promise<void> {
  const { faults } = context.sim.github;
  faults.random({ rate: 0.25, seed: Math.floor(context.random() * 1e9) });
  try {
    await Promise.all([callAffected(context, ({ status = 0 }) => status >= 500), aWhile(context)]);
  } finally {
    faults.random({ rate: 0 });
  }
}

/** Sets some of GitHub's delays for a while, and at least until Berth has received a message under them. */
async function delay(context: FaultContext, delays: Record<string, number>): Promise<void> {
  const { settings } = context.sim.github;
  Object.assign(settings, delays);
  try {
    await Promise.all([callAffected(context, ({ route }) => route === "acknowledge"), aWhile(context)]);
  } finally {
    for (const key of Object.keys(delays)) Object.assign(settings, { [key]: 0 });
  }
}

async function limitRate(context: FaultContext): Promise<void> {
  const limited = pick(context.random, ["generateJit", "poll", "removeRunner", "registrationToken"] as const);
  context.sim.github.faults.limit(limited, { seconds: 2 });
  await callAffected(context, ({ route, status }) => route === limited && status === 429);
}

async function answerLate(context: FaultContext): Promise<void> {
  const { github } = context.sim;
  github.faults.hang("generateJit", { ms: 4000 });
  await callAffected(
    context,
    ({ route, status, at }) => route === "generateJit" && status === undefined && github.now() - at > 1000,
  );
}

async function forgetSession({ sim: { github }, random }: FaultContext): Promise<void> {
  const served = github.scaleSets.filter(({ session }) => session);
  github.dropSession(pick(random, served));
}

async function expireTokens(context: FaultContext): Promise<void> {
  context.sim.github.expireTokens();
  await callAffected(context, ({ status }) => status === 401);
}

/** A kind's weight is how often it is chosen, compared with the others. */
export const FAULTS: Record<string, { weight: number; inject: (context: FaultContext) => Promise<void> }> = {
  "kill the leader": { weight: 6, inject: killLeader },
  "delete a coordinator's pod": { weight: 6, inject: (context) => deletePod(context, "coordinator") },
  "kill an agent": { weight: 12, inject: killAgent },
  "delete an agent's pod": { weight: 6, inject: (context) => deletePod(context, "agent") },
  "kill the API server": { weight: 2, inject: killApiServer },
  "remove a node": { weight: 3, inject: (context) => replaceNode(context, 0) },
  "lose a node": { weight: 3, inject: (context) => replaceNode(context, 25_000) },
  "kill a runner": { weight: 6, inject: killRunner },
  "drain a node": { weight: 6, inject: drainNode },
  "cut a link": { weight: 18, inject: cutLink },
  "GitHub fails calls": { weight: 9, inject: failCalls },
  "GitHub is slow": { weight: 6, inject: (context) => delay(context, { latencyMs: 400 }) },
  "GitHub's statistics lag": {
    weight: 6,
    inject: (context) => delay(context, { statisticsLagMs: 2000, startedLagMs: 500 }),
  },
  "GitHub limits our rate": { weight: 6, inject: limitRate },
  "GitHub answers late": { weight: 3, inject: answerLate },
  "GitHub forgets a session": { weight: 3, inject: forgetSession },
  "GitHub expires our tokens": { weight: 3, inject: expireTokens },
};
