// Many jobs at once. Each turn has a new lab, so that no side pays for another's watches, garbage or registrations.
import { paths } from "../../shared/kube/paths.ts";
import { MINUTE, pause, SECOND } from "../../shared/runtime/time.ts";
import { BUSYBOX } from "../lab/release.ts";
import { nodes as someNodes } from "../lab/sim/index.ts";
import { until } from "../lab/until.ts";
import { checkSucceeded, waitOf } from "./github.ts";
import { ARC_FLAGS, arcIsQuiet, arcVersion, installArc } from "./peers/arc.ts";
import { BERTH, FLOOR, type Recorder, say } from "./result.ts";
import { arcLauncher } from "./sim/arc-launcher.ts";
import { Audit } from "./sim/audit.ts";
import { ON_JOB_NODES, ON_SYSTEM_NODE, Stage } from "./sim/stage.ts";
import { percentile, turns } from "./stats.ts";

interface Options {
  jobs: number;
  nodes: number;
  rounds: number;
  shards: number;
  arc?: string;
}

/** One side, set up on a stage. */
interface Player {
  /** Where its jobs' pods are. */
  namespace: string;
  /** Resolves with each job's wait, when all run. None ends sooner, so that starts do not compete with clean-up. */
  start(count: number): Promise<number[]>;
  /** Ends the jobs, and resolves when nothing of them remains. */
  finish(): Promise<void>;
}

const RESOURCES = { requests: { cpu: "500m", memory: "1Gi" } };
const SHARDED = "arc-sharded";
/** For the writes that follow a job's start. What a side has not written by then, it is spared. */
const LINGER = 3 * SECOND;

const podsIn = ({ kubelets }: Stage, namespace: string) =>
  [...kubelets.pods.values()].filter(({ metadata }) => metadata.namespace === namespace);

/** Notes how long from now each pod takes to be created, bound and running. */
function milestones({ kubelets }: Stage, namespace: string) {
  const begunAt = performance.now();
  const reached = {
    created: new Map<string, number>(),
    bound: new Map<string, number>(),
    running: new Map<string, number>(),
  };
  kubelets.observers.add((pod, gone) => {
    if (gone || pod.metadata.namespace !== namespace) return;
    const mark = (times: Map<string, number>) =>
      times.has(pod.metadata.uid) || times.set(pod.metadata.uid, performance.now() - begunAt);
    mark(reached.created);
    if (pod.spec.nodeName) mark(reached.bound);
    if (pod.status.phase === "Running") mark(reached.running);
  });
  return reached;
}

function floor(stage: Stage): Player {
  const { kube } = stage.admin;
  const namespace = "default";
  const containers = [{ name: "bare", image: BUSYBOX, resources: RESOURCES }];
  const spec = { ...ON_JOB_NODES, restartPolicy: "Never", automountServiceAccountToken: false, containers };
  return {
    namespace,
    async start(count) {
      const { running } = milestones(stage, namespace);
      const create = () => kube.create(paths.pods(namespace), { metadata: { generateName: "bare-" }, spec });
      await Promise.all(Array.from({ length: count }, create));
      await until("all pods run", () => running.size === count, 10 * MINUTE);
      return [...running.values()];
    },
    async finish() {
      await Promise.all(
        podsIn(stage, namespace).map(({ metadata }) => kube.remove(paths.pods(namespace, metadata.name), 0)),
      );
      await until("the pods are gone", () => podsIn(stage, namespace).length === 0);
    },
  };
}

function throughGitHub(stage: Stage, label: string, namespace: string, isQuiet = async () => true): Player {
  const { github } = stage;
  return {
    namespace,
    start: async (count) => (await stage.startJobs(Array(count).fill(label))).map(waitOf),
    async finish() {
      stage.finishJobs();
      const gone = () => podsIn(stage, namespace).length === 0 && github.runners.length === 0 && isQuiet();
      await until(`nothing remains of ${label}'s jobs`, gone, 20 * MINUTE);
      github.jobs.forEach(checkSucceeded);
    },
  };
}

async function enter(stage: Stage, side: string, { arc: directory = "", shards }: Options): Promise<Player> {
  if (side === FLOOR) return floor(stage);
  if (side === BERTH) {
    await stage.installBerth({ pools: { [BERTH]: { runner: { resources: RESOURCES } } } });
    return throughGitHub(stage, side, stage.release.jobNamespace);
  }
  stage.kubelets.launchers.unshift(arcLauncher(stage, directory));
  await installArc(stage.admin, stage.github, {
    directory,
    name: side,
    flags: ARC_FLAGS[side === "arc" ? side : "arc-tuned"],
    shards: side === SHARDED ? shards : 1,
    controller: ON_SYSTEM_NODE,
    scaleSet: {
      listenerTemplate: { spec: { ...ON_SYSTEM_NODE, containers: [{ name: "listener" }] } },
      template: { spec: { ...ON_JOB_NODES, containers: [{ name: "runner", resources: RESOURCES }] } },
    },
  });
  return throughGitHub(stage, side, side, () => arcIsQuiet(stage.admin, side));
}

export async function burst(recorder: Recorder, options: Options): Promise<void> {
  const { jobs, nodes, rounds, shards, arc } = options;
  if (jobs > 15 * nodes) throw new Error("A node holds 15 jobs: give more --nodes");
  if (arc) recorder.settings.arc = { version: arcVersion(arc), flags: ARC_FLAGS };
  for (const [side, round] of turns([BERTH, FLOOR, ...(arc ? [...Object.keys(ARC_FLAGS), SHARDED] : [])], rounds)) {
    // With one scale set ARC is bound by its JIT calls, which takes minutes and hardly varies.
    if (side in ARC_FLAGS && round > 0) continue;
    using audit = new Audit();
    const env = { LAB_APISERVER_FLAGS: audit.apiServerFlags };
    await Stage.use({ nodes: someNodes(nodes), github: { split: "even" }, env }, async (stage) => {
      const player = await enter(stage, side, options);
      // A warm-up, large enough to sign in every shard.
      await player.start(Math.min(shards, jobs));
      await player.finish();
      await pause(2 * SECOND);

      const written = audit.mark();
      const used = stage.meter();
      const reached = milestones(stage, player.namespace);
      const waits = await player.start(jobs);
      const cpu = used();
      recorder.add("p95", "ms", side, percentile(waits, 0.95));
      recorder.add("p50", "ms", side, percentile(waits, 0.5));
      await pause(LINGER);
      await player.finish();
      if (stage.kubelets.rejections.length > 0) throw new Error(`Kubelets rejected ${stage.kubelets.rejections[0]}`);

      const phases = Object.entries(reached).map(
        ([name, times]) => `${name} ${Math.round(percentile([...times.values()], 0.95))}`,
      );
      const account = `${side}: p95 ${Math.round(percentile(waits, 0.95))} ms (pods ${phases.join(", ")}). ${cpu}`;
      say(account);
      if (round === 0) recorder.note(account);
      if (side === FLOOR) return;
      const { stored, reviews, byKind } = written();
      recorder.add("writes", "a job", side, stored / jobs);
      recorder.add("writesAndReviews", "a job", side, (stored + reviews) / jobs);
      if (round === 0) recorder.note(`${side} wrote ${JSON.stringify(byKind)}`);
    });
  }
}
