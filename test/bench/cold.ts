// One job at a time on a real node that has the image and no runner.
import { until } from "../lab/until.ts";
import { checkSucceeded, waitOf } from "./github.ts";
import { ARC_FLAGS, arcIsQuiet, arcVersion, installArc } from "./peers/arc.ts";
import { BARE, Bare, outOfPhase } from "./real/bare.ts";
import { ended, installBerth, loadArcImage, settle } from "./real/lab.ts";
import { BERTH, FLOOR, type Recorder, say } from "./result.ts";
import { turns } from "./stats.ts";

export async function cold(recorder: Recorder, { jobs, arc }: { jobs: number; arc?: string }): Promise<void> {
  const real = await installBerth({ [BERTH]: {} });
  const bare = await Bare.start(real);
  const peers = arc ? Object.keys(ARC_FLAGS) : [];
  if (arc) {
    await loadArcImage(arc);
    for (const [name, flags] of Object.entries(ARC_FLAGS)) {
      await installArc(real.admin, real.github, { directory: arc, name, flags });
    }
    recorder.settings.arc = { version: arcVersion(arc), flags: ARC_FLAGS };
  }

  const steps = [{ run: "true" }];
  // The first round signs each side in and fills the caches, and does not count.
  for (const [side, round] of turns([BERTH, FLOOR, ...peers], jobs + 1)) {
    const { job, begunAt } =
      side === FLOOR ? await bare.job({ steps }) : { job: await ended(real.queue(side, steps)), begunAt: undefined };
    checkSucceeded(job);
    const ms = waitOf(job) - ((begunAt ?? job.queuedAt) - job.queuedAt);
    if (round > 0) recorder.add("p50", "ms", side, ms);
    say(`${side}: ${ms} ms`);
    if (peers.includes(side)) await until(`${side} is quiet`, () => arcIsQuiet(real.admin, side));
    await settle(real, [BARE, real.release.jobNamespace]);
    await outOfPhase();
  }
}
