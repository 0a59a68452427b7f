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

export type Decision = { action: "drop" } | { action: "failed-jobs" | "one-job"; jobs: RunJob[] };

/**
 * What to do about a completed run in which the jobs on `lostRunners` were lost. `jobs` are those of all its attempts. A re-run
 * that has been made shows in the run itself, so deciding again after a restart cannot repeat it.
 */
export function decideRerun(run: Run, jobs: RunJob[], lostRunners: ReadonlySet<string>, limit: number): Decision {
  // A person may have cancelled it, and a re-run would undo that.
  if (run.conclusion !== "failure") return { action: "drop" };
  const tries = ({ name }: RunJob) =>
    new Set(jobs.filter((job) => job.name === name).map((job) => job.runner_name)).size;
  const bad = jobs.filter(
    (job) => job.run_attempt === run.run_attempt && job.conclusion !== "success" && job.conclusion !== "skipped",
  );
  const lost = bad.filter(
    (job) => job.conclusion === "failure" && lostRunners.has(job.runner_name ?? "") && tries(job) <= limit,
  );
  if (lost.length === 0) return { action: "drop" };
  // Re-running one job blocks its siblings until it ends, but is the only way to leave other failures alone.
  return lost.length === bad.length
    ? { action: "failed-jobs", jobs: lost }
    : { action: "one-job", jobs: lost.slice(0, 1) };
}
