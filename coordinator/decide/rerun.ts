/** A workflow run and its jobs, as GitHub's REST API gives them. */
export interface Run {
  conclusion: string | null;
  run_attempt?: number;
}

export interface RunJob {
  id: number;
  name: string;
  conclusion: string | null;
  run_attempt?: number;
  runner_name: string | null;
}

export type RerunDecision = { action: "drop" } | { action: "failed-jobs" | "one-job"; jobs: RunJob[] };

/**
 * What to do about a completed run in which the jobs on `lostRunners` were lost. `jobs` are those of all its attempts.
 * A re-run that has been made shows in the run itself, so deciding again after a restart cannot repeat it.
 */
export function decideRerun(run: Run, jobs: RunJob[], lostRunners: ReadonlySet<string>, limit: number): RerunDecision {
  // A person may have cancelled the run, and a re-run would undo that.
  if (run.conclusion !== "failure") return { action: "drop" };
  const latest = jobs.filter((job) => job.run_attempt === run.run_attempt);
  const unsuccessful = latest.filter(({ conclusion }) => conclusion !== "success" && conclusion !== "skipped");
  const lost = unsuccessful.filter(
    (job) => job.conclusion === "failure" && lostRunners.has(job.runner_name ?? "") && timesRun(job, jobs) <= limit,
  );
  if (lost.length === 0) return { action: "drop" };
  if (lost.length === unsuccessful.length) return { action: "failed-jobs", jobs: lost };
  // "Re-run failed jobs" would repeat the jobs that failed by themselves too. GitHub re-runs one job at a time
  // otherwise, so the other lost jobs wait until this one has ended.
  return { action: "one-job", jobs: lost.slice(0, 1) };
}

/** Each attempt lists again the jobs that it did not repeat, so runners are counted and not entries. */
function timesRun({ name }: RunJob, jobs: RunJob[]): number {
  const runners = jobs.filter((job) => job.name === name).map((job) => job.runner_name);
  return new Set(runners).size;
}
