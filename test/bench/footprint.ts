// The images' own processes, in pods of a real node.
import { join } from "node:path";
import { FILE } from "../../shared/protocol/supervision.ts";
import { HOUR, MINUTE, pause, SECOND } from "../../shared/runtime/time.ts";
import { ROOT } from "../lab/admin.ts";
import { until } from "../lab/until.ts";
import { bareNodeRss, cpuSeconds, nodeProcessIn, peakRss, rss } from "./proc.ts";
import { installBerth } from "./real/lab.ts";
import { BERTH, FLOOR, type Recorder, say } from "./result.ts";

/** For the work of starting to end, before a steady state is measured. */
const REST = 15 * SECOND;

const bareRss = (version: string) => bareNodeRss(join(ROOT, ".toolchain/externals", version, "bin/node"));

export async function footprint(recorder: Recorder, options: { berths: number; idleSeconds: number }): Promise<void> {
  const { berths, idleSeconds } = options;
  const real = await installBerth({ [BERTH]: { runner: { resources: { requests: { cpu: "10m", memory: "64Mi" } } } } });
  const agent = nodeProcessIn((await real.release.ownPods("agent"))[0], "main.js");

  say("watching the idle agent");
  await pause(REST);
  const cpuBefore = cpuSeconds(agent);
  const begunAt = performance.now();
  await pause(idleSeconds * SECOND);
  const share = ((cpuSeconds(agent) - cpuBefore) * SECOND) / (performance.now() - begunAt);
  recorder.add("agentIdleCpu", "% of a core", BERTH, 100 * share);
  recorder.add("agentIdleRss", "MiB", BERTH, rss(agent));

  say(`starting ${berths} jobs`);
  const jobs = Array.from({ length: berths }, () => real.queue(BERTH, [], { simulate: { ms: HOUR } }));
  const allRun = () => jobs.every(({ state }) => state === "running");
  await until("all jobs run", allRun, 10 * MINUTE);
  await pause(REST);
  if (!allRun()) throw new Error("A job ended before it was measured");
  recorder.add("agentRss", "MiB", BERTH, rss(agent));
  recorder.add("agentRss", "MiB", FLOOR, await bareRss("node24"));
  recorder.add("agentPeakRss", "MiB", BERTH, peakRss(agent));
  const supervisors = jobs.map(({ runnerName = "" }) => nodeProcessIn(real.seen.get(runnerName), FILE.supervisor));
  recorder.add("supervisorRss", "MiB", BERTH, ...supervisors.map(rss));
  recorder.add("supervisorRss", "MiB", FLOOR, await bareRss("node20"));
}
