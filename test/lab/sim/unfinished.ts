// Finds work that is under way in real time. While there is any, the simulation's clock must not skip, or a pod that
// takes a second to start on a loaded machine would seem to take minutes. Whatever waits for the clock itself, such as
// a running job, an image pull or a back-off, is not listed here.
import type { NodeStatus, PoolStatus, Status } from "../../../shared/protocol/status.ts";
import { isFinished, podCondition } from "../../../shared/pods/pod-trouble.ts";
import type { LabRelease } from "../release.ts";
import type { Sim } from "./index.ts";

type BerthStatus = NodeStatus["berths"][number];

const hasProblem = ({ problems }: Status, pool: string, topic: string) =>
  problems.some((problem) => problem.pool === pool && problem.topic === topic);

/** What the scheduler, the kubelets and the runners have yet to do. */
export function* unfinishedInCluster(sim: Sim): Generator<string> {
  for (const pod of sim.kubelets.pods.values()) {
    const { name, labels, deletionTimestamp } = pod.metadata;
    const { nodeName } = pod.spec;
    if (!nodeName) {
      if (!podCondition(pod, "PodScheduled")) yield `the scheduler has not seen ${name}`;
      continue;
    }
    if (!sim.kubelets.isAlive(nodeName)) continue;
    const isRunner = labels?.["berth.dev/role"] === "runner";
    const stage = sim.programs.runnerStages.get(name);
    if (deletionTimestamp && stage !== "busy") yield `${name} is being deleted`;
    if (isRunner && isFinished(pod)) yield `${name} has ended and is not removed yet`;
    if (pod.status.phase === "Pending" && !sim.kubelets.waitsForImage(pod)) yield `${name} is starting`;
    if (stage && !isRunnerWaiting(sim, name)) yield `the runner of ${name} is not waiting for a job or for the clock`;
  }
  for (const { route, status, userAgent } of sim.github.requests) {
    if (status === undefined && route !== "poll" && userAgent?.includes("berth")) yield `a call to ${route} is open`;
  }
}

/** Whether a runner and GitHub agree that it is idle, or that it runs a job whose time is not up. */
function isRunnerWaiting(sim: Sim, name: string): boolean {
  const { state, job } = sim.github.runner(name);
  if (state !== sim.programs.runnerStages.get(name)) return false;
  if (!job) return true;
  if (job.startedAt === undefined || job.cancelRequested) return false;
  return sim.clock.now() < job.startedAt + (job.spec.simulate?.ms ?? 0);
}

/** Where a leader's status lags behind the cluster and GitHub, or shows something that it has begun. */
export function* unfinishedInCoordinator(sim: Sim, release: LabRelease, status: Status): Generator<string> {
  for (const pool of status.pools) yield* unfinishedInPool(sim, status, pool);

  const scouts = status.pools.reduce((sum, pool) => sum + pool.scouts, 0);
  if (scouts !== sim.jobPods("scout", release).length) yield "scouts are being made or removed";

  const nodes = new Map(status.nodes.map((node) => [node.name, node]));
  for (const name of nodes.keys()) {
    if (!sim.kubelets.nodes.has(name)) yield `the leader has not seen ${name} go`;
  }
  const runnerPods = new Map(sim.jobPods("runner", release).map((pod) => [pod.metadata.name, pod]));
  for (const name of sim.kubelets.nodes.keys()) {
    const node = nodes.get(name);
    if (!node) {
      yield `the leader has not seen ${name} come`;
    } else if (sim.kubelets.isAlive(name)) {
      if (node.state === "no-agent" && !isAgentStuck(sim, release, name)) yield `the agent of ${name} is on its way`;
      for (const berth of node.berths) {
        const isWaiting = isBerthWaiting(sim, status, berth, runnerPods.get(berth.id));
        if (!isWaiting) yield `${berth.id} is ${berth.phase} to the leader, and about to change`;
      }
    }
  }
}

function* unfinishedInPool(sim: Sim, status: Status, { name, room }: PoolStatus): Generator<string> {
  if (!room && !hasProblem(status, name, "Pods")) yield `the dry run of ${name} is under way`;
  if (hasProblem(status, name, "GitHub")) return;
  const set = sim.github.scaleSets.find((each) => each.name === name);
  if (set?.session?.capacity === undefined) {
    yield `the leader has not polled for ${name} yet`;
  } else if (set.envelope || set.backlog.length > 0) {
    // The leader acknowledges messages once it has handled them.
    yield `the leader has not handled all of GitHub's messages for ${name}`;
  } else if (set.session.polls.size === 0 && sim.github.jobs.some(({ state }) => state === "queued")) {
    yield `the next poll for ${name} may be assigned a queued job`;
  }
}

function isAgentStuck(sim: Sim, release: LabRelease, node: string): boolean {
  return sim.ownPods("agent", release).some((pod) => pod.spec.nodeName === node && sim.kubelets.waitsForImage(pod));
}

function isBerthWaiting(sim: Sim, status: Status, { id, pool, phase }: BerthStatus, pod: any): boolean {
  if (!pod) return false;
  if (phase !== "starting") return phase === sim.programs.runnerStages.get(id);
  if (sim.kubelets.isPulling(pod)) return true;
  const isUnregistered = pod.status.phase === "Running" && !sim.programs.runnerStages.has(id);
  return isUnregistered && hasProblem(status, pool, "Registration");
}
