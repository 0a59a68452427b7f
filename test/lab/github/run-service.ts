// The run service, where a runner acquires its job, renews the lease and reports the result.
import type { Completion, Result } from "../runner/protocol.ts";
import { type App, type Call, credential, runnerOrigin } from "./http.ts";
import { jobMessageFor } from "./job-message.ts";
import type { Jobs } from "./jobs.ts";
import type { Runners } from "./runners.ts";
import type { State } from "./state.ts";

export const RUN_SERVICE = "/_run/";

const notFound = (call: Call) =>
  call.json({ source: "actions-run-service", statusCode: 404, errorMessage: "The job is gone." }, 404);

/** The real runner has more words than these three, such as `succeededWithIssues` and `abandoned`. */
function toResult(conclusion: string): Result {
  if (conclusion.startsWith("succeeded")) return "succeeded";
  return conclusion === "canceled" ? "canceled" : "failed";
}

export function serveRunService(app: App, state: State, runners: Runners, jobs: Jobs): void {
  const { settings, clock } = state;
  const lockedUntil = () => new Date(clock.now() + settings.leaseMs).toISOString();
  /** Undefined unless the caller's job is running. */
  function runnerOf(call: Call) {
    const job = jobs.withToken(credential(call, "bearer"));
    return job.state === "running" ? state.runners.get(job.runnerId ?? 0) : undefined;
  }

  app.post(`${RUN_SERVICE}acquirejob`, async (call) => {
    const { jobMessageId } = await call.req.json<{ jobMessageId: string }>();
    const { job } = runners.withToken(credential(call, "bearer"));
    if (job?.state !== "sent" || job.jobId !== jobMessageId) return notFound(call);
    jobs.start(job);
    runners.renew(state.runners.get(job.runnerId!)!);
    const origin = runnerOrigin(call, settings);
    return call.json(jobMessageFor(job, { origin, runService: origin + RUN_SERVICE, lockedUntil: lockedUntil() }));
  });

  app.post(`${RUN_SERVICE}renewjob`, (call) => {
    const runner = runnerOf(call);
    if (!runner) return notFound(call);
    runners.renew(runner);
    return call.json({ lockedUntil: lockedUntil() });
  });

  app.post(`${RUN_SERVICE}completejob`, async (call) => {
    const completion: Completion = await call.req.json();
    const runner = runnerOf(call);
    if (!runner) return notFound(call);
    runner.job?.record(completion);
    runners.complete(runner, toResult(completion.conclusion));
    return call.json({});
  });
}
