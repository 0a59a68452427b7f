// The runner's own logs, in `_diag`. They hold facts that the runner tells nobody. They are no stable interface, and the
// runner masks secrets in them, so each reader must cope with finding nothing.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

/** The listener's log is called `Runner`. The worker is the listener's child, and runs the job. */
export type RunnerProcess = "Runner" | "Worker";

/** The whole log of a process, or "" if it cannot be read. */
export function readDiagnostics(home: string, process: RunnerProcess): string {
  const directory = join(home, "_diag");
  try {
    const pages = readdirSync(directory).filter((file) => file.startsWith(`${process}_`));
    return pages
      .sort()
      .map((file) => readFileSync(join(directory, file), "utf8"))
      .join("");
  } catch {
    return "";
  }
}

/** A worker that saw its job through exits with 100 plus the job's result. */
const JOB_RESULTS = { first: 100, last: 105 };

/** The worker's exit code, if the listener's log shows that it crashed or was killed. */
export function workerCrashIn(listenerLog: string): number | undefined {
  const [, digits] = /\] Worker finished for job \S+ Code: (-?\d+)/.exec(listenerLog) ?? [];
  if (!digits) return undefined;
  const code = Number(digits);
  return code >= JOB_RESULTS.first && code <= JOB_RESULTS.last ? undefined : code;
}

/** Why the worker has just signalled the hook of a step. It logs a cancellation first, and a time-out only afterwards. */
export function cancellationIn(workerLog: string): string {
  const stepStart = workerLog.lastIndexOf(" StepsRunner] Starting the step.");
  const sinceStepStart = workerLog.slice(stepStart);
  if (sinceStepStart.includes(" StepsRunner] Cancel current running step.")) {
    return "the step was stopped, as its job was cancelled or reached the job's timeout-minutes";
  }
  // The worker logs the same line for a background step, whichever of the two befalls it.
  if (stepStart < 0 || sinceStepStart.includes(": cancellation signalled")) {
    return "the step was stopped, as it was cancelled or timed out";
  }
  return "the step timed out, as it ran for longer than its timeout-minutes";
}
