// The coordinator's own process, before a real API server and scheduler and with a real agent for every node.
import type { Status } from "../../shared/protocol/status.ts";
import { paths } from "../../shared/kube/paths.ts";
import { LABEL } from "../../shared/pods/labels.ts";
import { namesOf, PORT } from "../../shared/config/release.ts";
import { childController } from "../../shared/runtime/abort.ts";
import { pause, SECOND } from "../../shared/runtime/time.ts";
import { NEVER } from "../lab/github/index.ts";
import { until } from "../lab/until.ts";
import { placementMs } from "./placement.ts";
import { peakRss, rss } from "./proc.ts";
import { BERTH, type Recorder, say } from "./result.ts";
import { type Cluster, clusterOf } from "./sim/cluster.ts";
import { isReady, Stage } from "./sim/stage.ts";
import { sum, timed } from "./stats.ts";

const REGISTRATIONS = 1_000_000;
const LAB_CONTROLLER_FLAGS = [
  // It recounts every busy pod after each change to one, and nothing is evicted here.
  "--controllers=*,-disruption",
  // Simulated nodes send no heartbeats.
  "--node-monitor-grace-period=24h --node-startup-grace-period=24h",
].join(" ");
/** Nodes join in batches. The first lists of all agents at once would overload an API server that shares their CPU. */
const JOINING = 50;
const REST = 10 * SECOND;

/**
 * Once a pod is marked busy, its supervisor and runner close their sockets, since one process cannot have four open for
 * each berth. The pod goes on running, and so does the job at GitHub.
 */
function parkBusyRunners({ kubelets, programs }: Stage): void {
  const connected = new Map<string, AbortController>();
  kubelets.launchers.unshift((pod, node, signal) => {
    if (pod.metadata.labels?.[LABEL.role] !== "runner") return undefined;
    const scope = childController(signal);
    connected.set(pod.metadata.uid, scope);
    return programs.launcher(pod, node, scope.signal)?.then((program) => ({
      terminate: () => program.terminate(),
      ended: program.ended.then((exit) => (scope.signal.aborted ? new Promise<never>(() => {}) : exit)),
    }));
  });
  kubelets.observers.add((pod) => {
    if (!pod?.metadata.labels?.[LABEL.busy]) return;
    connected.get(pod.metadata.uid)?.abort();
    connected.delete(pod.metadata.uid);
  });
}

/** The count and the total seconds of the coordinator's passes. */
async function passes(stage: Stage) {
  const text = await (await stage.fromCoordinator(PORT.health, "/metrics")).text();
  const value = (name: string) => Number(new RegExp(`^berth_pass_seconds_${name} (.*)$`, "m").exec(text)?.[1]);
  return { count: value("count"), seconds: value("sum") };
}

/** From a change to every pool in the ConfigMap, until status shows it. */
async function reloadMs(stage: Stage, maxRunners: number): Promise<number> {
  const { kube } = stage.admin;
  const path = paths.configMaps(stage.release.namespace, namesOf(stage.release).config);
  const values = JSON.parse((await kube.get<any>(path)).data["values.yaml"]);
  for (const pool of Object.values<any>(values.pools)) pool.maxRunners = maxRunners;
  return timed(async () => {
    await kube.patch(path, { data: { "values.yaml": JSON.stringify(values) } });
    await stage.untilStatus("the change shows", ({ pools }) => pools.every((pool) => pool.maxRunners === maxRunners));
  });
}

async function measure(stage: Stage, cluster: Cluster, add: (name: string, unit: string, ...values: number[]) => void) {
  const { pools, berths, wave } = cluster;
  parkBusyRunners(stage);
  const values = pools.map(({ name, requests, nodeSelector }) => [
    name,
    { runner: { resources: { requests }, template: { spec: { nodeSelector } } } },
  ]);
  await stage.installBerth({ github: { registrationsPer5Minutes: REGISTRATIONS }, pools: Object.fromEntries(values) });
  for (let joined = 0; joined < cluster.nodes.length; joined += JOINING) {
    const batch = cluster.nodes.slice(joined, joined + JOINING);
    await Promise.all(batch.map((node) => stage.kubelets.addNode(node)));
    const count = joined + batch.length;
    const open = ({ nodes }: Status) => nodes.filter(({ state }) => state === "open").length;
    await stage.untilStatus("the new nodes are open", (status) => open(status) === count);
    say(`${count} agents are connected`);
  }

  const used = stage.meter();
  for (let started = 0; started < berths; started += wave) {
    const length = Math.min(wave, berths - started);
    await stage.startJobs(Array.from({ length }, (_, index) => pools[(started + index) % pools.length]?.name ?? ""));
    say(`${started + length} jobs run`);
  }
  say(used());
  const isWhole = (status: Status) => isReady(status) && sum(status.pools.map(({ busy }) => busy)) === berths;
  await stage.untilStatus("every berth is busy", isWhole);

  const before = await passes(stage);
  await pause(REST);
  const pid = stage.coordinatorPid as number;
  add("coordinatorRss", "MiB", rss(pid));
  add("coordinatorPeakRss", "MiB", peakRss(pid));
  const after = await passes(stage);
  add("restingPass", "ms", ((after.seconds - before.seconds) * SECOND) / (after.count - before.count));

  for (const [name, path] of Object.entries({ status: "/status.json", page: "/" })) {
    const read = async () => (await stage.fromCoordinator(PORT.status, path)).arrayBuffer();
    // The pause outlasts the coordinator's memory of its last answer.
    for (let round = 0; round < 5; round++) add(name, "ms", await pause(SECOND).then(() => timed(read)));
  }
  for (let round = 0; round < 3; round++) add("reload", "ms", await reloadMs(stage, berths - 1 - round));

  const restart = async () => {
    stage.killCoordinator();
    await until("a new coordinator starts", () => stage.coordinatorPid && stage.coordinatorPid !== pid);
    await stage.untilStatus("it has every agent, pool and berth", isWhole);
  };
  add("restart", "ms", await timed(restart));
  add("restartPeakRss", "MiB", peakRss(stage.coordinatorPid as number));
  if (stage.github.jobs.some(({ state }) => state !== "running")) throw new Error("A job was lost");
}

export async function scale(recorder: Recorder, { nodes }: { nodes: number }): Promise<void> {
  const sizes = Object.entries({ Tenth: clusterOf(Math.ceil(nodes / 10)), "": clusterOf(nodes) });
  // The largest first and uncounted, so that both sizes are timed in compiled code.
  placementMs(clusterOf(nodes));
  for (const [suffix, cluster] of sizes) recorder.add(`placement${suffix}`, "ms", BERTH, ...placementMs(cluster));
  for (const [suffix, cluster] of sizes) {
    const github = { registrationLimit: REGISTRATIONS, leaseMs: NEVER };
    await Stage.use({ nodes: [], github, env: { LAB_CONTROLLER_FLAGS } }, (stage) =>
      measure(stage, cluster, (name, unit, ...values) => recorder.add(name + suffix, unit, BERTH, ...values)),
    );
  }
}
