import type { Ending } from "../../../inpod/runner/output.ts";
import type { Runner } from "../../../inpod/runner/process.ts";
import type { Stage } from "../../../shared/protocol/messages.ts";
import { childController, onAbort } from "../../../shared/runtime/abort.ts";
import { connect, isRefusal, type Link } from "../runner/link.ts";
import { type JobMessage, type Result, SIMULATION_VARIABLE, type Simulation } from "../runner/protocol.ts";
import type { SimClock } from "./clock.ts";

export interface SimRunnerOptions {
  jitConfig: string;
  /** A tag of `old` is a runner that GitHub refuses. */
  image: string;
  clock: SimClock;
  ca?: string;
  onStage?: (stage: Stage) => void;
}

const DONE: Ending = { code: 0, message: "" };

function endingOf(error: Error): Ending {
  if (isRefusal(error, "RunnerNotFound") || isRefusal(error, "AcknowledgeJobNotFound")) return DONE;
  if (isRefusal(error, "RunnerVersionTooOld")) return { code: 7, message: "" };
  return { code: 1, message: `The runner could not connect: ${error.message}` };
}

/** A runner that spends `simulate.ms` on its job, on the simulation's clock. Aborting the signal is SIGKILL. */
export function simulatedRunner(
  { jitConfig, image, clock, ca, onStage }: SimRunnerOptions,
  signal: AbortSignal,
): Runner {
  const stopping = childController(signal);

  async function work(link: Link, job: JobMessage): Promise<Result> {
    const { ms, result = "succeeded" }: Simulation = JSON.parse(
      job.variables[SIMULATION_VARIABLE]?.value ?? '{"ms":0}',
    );
    const interrupted = childController(stopping.signal);
    link.watch(() => interrupted.abort()).catch(() => interrupted.abort());
    if (await clock.wait(ms, interrupted.signal)) return result;
    return stopping.signal.aborted ? "failed" : "canceled";
  }

  async function live(): Promise<void> {
    const link = await connect(jitConfig, { ca, version: image.endsWith(":old") ? "2.300.0" : undefined });
    onAbort(signal, () => link.abort());
    try {
      onStage?.("idle");
      const job = await link.waitForJob(stopping.signal);
      if (!job) return;
      onStage?.("busy");
      const conclusion = await work(link, job);
      // GitHub no longer knows the job of a runner that was removed.
      await link.complete(job, { conclusion }).catch(() => {});
      onStage?.("done");
    } finally {
      await link.close();
    }
  }

  return { stop: () => stopping.abort(), ended: live().then(() => DONE, endingOf) };
}
