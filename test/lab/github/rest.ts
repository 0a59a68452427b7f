// The public REST calls beyond authentication: runners, workflow runs and re-runs.
import { type Auth, runnerScope, SCOPE_PATHS } from "./auth.ts";
import { type Call, ok, origin, type Reply, type Route, restError } from "./http.ts";
import type { Job, Run } from "./job.ts";
import type { Jobs } from "./jobs.ts";
import { type Runner, type State, sameName } from "./state.ts";

const ACTIONS = "/repos/:owner/:repo/actions";
const MAX_RERUNS = 50;
const CONCLUSIONS = { succeeded: "success", failed: "failure", canceled: "cancelled" };

const time = (at: number | undefined) => (at === undefined ? null : new Date(at).toISOString());
const latest = (run: Run) => run.jobs.filter((job) => !job.rerun);
const isCompleted = (run: Run) => run.jobs.every((job) => job.state === "completed");

function runView(run: Run) {
  const results = latest(run).map((job) => job.result);
  const worst = (["canceled", "failed"] as const).find((result) => results.includes(result)) ?? "succeeded";
  const begun = latest(run).some((job) => job.startedAt !== undefined);
  return {
    id: run.id,
    run_attempt: run.attempt,
    status: isCompleted(run) ? "completed" : begun ? "in_progress" : "queued",
    conclusion: isCompleted(run) ? CONCLUSIONS[worst] : null,
  };
}

function jobView(job: Job) {
  return {
    id: job.id,
    run_id: job.run.id,
    run_attempt: job.attempt,
    name: job.name,
    labels: job.spec.labels,
    status: job.state === "completed" ? "completed" : job.state === "running" ? "in_progress" : "queued",
    conclusion: job.result ? CONCLUSIONS[job.result] : null,
    runner_id: job.runnerId ?? null,
    runner_name: job.runnerName ?? null,
    created_at: time(job.queuedAt),
    started_at: time(job.startedAt),
    completed_at: time(job.finishedAt),
  };
}

function runnerView({ id, name, state }: Runner) {
  return { id, name, status: state === "offline" ? "offline" : "online", busy: state === "busy", labels: [] };
}

function page<T>(call: Call, key: string, items: T[], view: (item: T) => unknown): Reply {
  const size = Math.min(Number(call.req.query("per_page")) || 30, 100);
  const number = Number(call.req.query("page")) || 1;
  if (number * size < items.length) {
    const query = new URLSearchParams({ ...call.req.query(), page: String(number + 1) });
    call.header("link", `<${origin(call)}${call.req.path}?${query.toString()}>; rel="next"`);
  }
  return ok({ total_count: items.length, [key]: items.slice((number - 1) * size, number * size).map(view) });
}

export function restRoutes(state: State, auth: Auth, jobs: Jobs): Route[] {
  function authorized(call: Call, level: "read" | "write", run = state.runs.get(Number(call.req.param("run")))): Run {
    const repository = `${call.req.param("owner")}/${call.req.param("repo")}`;
    const exists = run !== undefined && sameName(run.repository, repository);
    auth.rest(call, repository, { oauthScope: "repo", permission: "actions", level }, exists);
    return run!;
  }

  function rerun(run: Run, chosen: Job[]): Reply {
    if (!isCompleted(run)) throw restError(403, "This workflow is already running");
    if (chosen.length === 0 || run.attempt > MAX_RERUNS) throw restError(403, "This workflow run cannot be retried");
    run.attempt++;
    for (const job of chosen) job.rerun = jobs.queue({ ...job.spec, runId: run.id });
    return { status: 201, body: {} };
  }

  return [
    ...SCOPE_PATHS.map(
      (prefix): Route => ({
        name: "listRunners",
        method: "GET",
        path: `${prefix}/actions/runners`,
        handle: (call) => {
          const { scope, need } = runnerScope(call, "read");
          auth.rest(call, scope, need);
          const name = call.req.query("name");
          const isWanted = (runner: Runner) => sameName(runner.scope, scope) && (!name || runner.name === name);
          return page(call, "runners", [...state.runners.values()].filter(isWanted), runnerView);
        },
      }),
    ),
    {
      name: "getRun",
      method: "GET",
      path: `${ACTIONS}/runs/:run`,
      handle: (call) => ok(runView(authorized(call, "read"))),
    },
    {
      name: "listRunJobs",
      method: "GET",
      path: `${ACTIONS}/runs/:run/jobs`,
      handle: (call) => {
        const run = authorized(call, "read");
        return page(call, "jobs", call.req.query("filter") === "all" ? run.jobs : latest(run), jobView);
      },
    },
    {
      name: "rerunJob",
      method: "POST",
      path: `${ACTIONS}/jobs/:job/rerun`,
      handle: (call) => {
        const job = state.jobs.get(Number(call.req.param("job")));
        const run = authorized(call, "write", job?.run);
        if (isCompleted(run) && job!.attempt < run.attempt) {
          throw restError(403, "Only jobs from the current attempt can be re-run");
        }
        return rerun(run, [job!]);
      },
    },
    {
      name: "rerunFailedJobs",
      method: "POST",
      path: `${ACTIONS}/runs/:run/rerun-failed-jobs`,
      handle: (call) => {
        const run = authorized(call, "write");
        const failed = latest(run).filter((job) => job.result !== "succeeded");
        return rerun(run, failed);
      },
    },
  ];
}
