import type { Ending } from "../../../inpod/runner/output.ts";
import type { Runner } from "../../../inpod/runner/process.ts";
import type { Stage } from "../../../shared/protocol/messages.ts";
import { childController, onAbort } from "../../../shared/runtime/abort.ts";
import { connect } from "../runner/link.ts";
import type { SimClock } from "./clock.ts";

export interface SimRunnerOptions {
  jitConfig: string;
  /** A tag of `old` is a runner that GitHub refuses. */
  image: string;
  clock: SimClock;
  ca?: string;
  onStage?: (stage: Stage) => void;
}

/** A runner that spends `simulate.ms` on its job, on the simulation's clock. Aborting the signal is SIGKILL. */
export function simulatedRunner(
  { jitConfig, image, clock, ca, onStage }: SimRunnerOptions,
  signal: AbortSignal,
): Runner {
  const stopping = childController(signal);
  async function live(): Promise<Ending> {
    const link = await connect(jitConfig, { ca, version: image.endsWith(":old") ? "2.300.0" : undefined });
    let busy = false;
    onAbort(stopping.signal, () => (signal.aborted ? link.abort() : busy || link.disconnect()));
    onAbort(signal, () => link.abort());
    onStage?.("idle");
    const job = await link.waitForJob();
    if (!job) return { code: (await link.ended).reason === "deprecated" ? 7 : 0, message: "" };
    busy = true;
    onStage?.("busy");
    const whole = await clock.wait(job.simulate?.ms ?? 0, AbortSignal.any([stopping.signal, link.cancelled]));
    await link.complete(
      whole ? (job.simulate?.result ?? "succeeded") : stopping.signal.aborted ? "failed" : "canceled",
    );
    onStage?.("done");
    return { code: 0, message: "" };
  }
  return { stop: () => stopping.abort(), ended: live().catch((error: Error) => ({ code: 1, message: error.message })) };
}
