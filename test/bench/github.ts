import type { GitHubOptions, Job } from "../lab/github/index.ts";

/** What every side gets: 300 ms for a JIT config and 50 ms for any other call, with the usual registration limit. */
export const GITHUB = { latencyMs: 50, jitLatencyMs: 250 } satisfies GitHubOptions;

/** From queued to started, by GitHub's own clock. */
export const waitOf = ({ queuedAt, startedAt }: Job): number => (startedAt ?? Number.NaN) - queuedAt;

export function checkSucceeded(job: Job): void {
  if (job.result !== "succeeded") throw new Error(`A job on ${job.spec.labels[0]} ended as ${job.result}:\n${job.log}`);
}
