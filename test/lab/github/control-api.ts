// The control API under /_lab, for a stand-in in another process. control.ts is its client.
// It asks for no credentials: serve it only on loopback or on the lab's own network.
import { StringDecoder } from "node:string_decoder";
import type { FaultRule, RandomFaults } from "./faults.ts";
import type { GitHub, Job, JobSpec, Runner, Settings } from "./index.ts";
import { parseSettings } from "./settings.ts";

/** A follower that is this far behind misses log text, so that it costs no more memory. */
const FOLLOW_BUFFER_BYTES = 16 * 1024 * 1024;
/** Clients give up on a silent response; fetch does after 5 minutes. */
const FOLLOW_KEEPALIVE_MS = 30_000;

const jobDetail = (job: Job) => ({
  ...job.toJSON(),
  log: job.log,
  annotations: job.annotations,
  steps: job.steps.map((step) => step.toJSON()),
});
const runnerView = ({ job, session: _session, ...runner }: Runner) => ({ ...runner, jobId: job?.id });

export type JobDetail = ReturnType<typeof jobDetail>;
export type FollowEvent = { log: string } | { job: JobDetail };
export type Commands = ReturnType<typeof commands>;

/** Each is called by `POST /_lab/<name>` with a JSON array of its arguments. */
function commands(github: GitHub) {
  const job = (id: number) => {
    const found = github.job(id);
    if (!found) throw new Error(`No job has the id ${id}`);
    return found;
  };
  return {
    /** Queues the jobs as one workflow run. */
    queue: (specs: JobSpec[]) => github.queueRun(specs).map((queued) => queued.toJSON()),
    job: (id: number) => jobDetail(job(id)),
    cancel: (id: number) => github.cancel(job(id)),
    withdraw: (id: number) => github.withdraw(job(id)),
    state: () => ({
      settings: github.settings,
      calls: github.calls,
      jobs: github.jobs.map((each) => each.toJSON()),
      runners: github.runners.map(runnerView),
      registrations: github.registrations.map(runnerView),
      scaleSets: github.scaleSets.map((set) => ({
        id: set.id,
        name: set.name,
        scope: set.scope,
        group: set.group.name,
        labels: set.labels,
        statistics: github.statistics(set),
        session: set.session && { ...set.session, polls: set.session.polls.size },
      })),
    }),
    patchSettings: (patch: Partial<Settings>): Settings =>
      Object.assign(github.settings, parseSettings({ ...github.settings, ...patch })),
    fault: (rule: FaultRule) => github.faults.add(rule),
    randomFaults: (options: RandomFaults) => github.faults.random(options),
    clearFaults: () => github.faults.clear(),
    advance: github.advance,
    addRepository: github.addRepository,
    addPat: github.addPat,
    addApp: github.addApp,
    addGroup: github.addGroup,
    revoke: github.revoke,
    expireTokens: github.expireTokens,
    deleteScaleSet: (name: string) => github.deleteScaleSet(name),
    dropSession: (scaleSet: string) => github.dropSession(scaleSet),
    stickStatistics: (scaleSet: string, extra: number) => github.stickStatistics(scaleSet, extra),
    removeRunner: (name: string) => github.removeRunner(name),
    dismissRunner: (name: string) => github.dismissRunner(name),
    crashRunner: (name: string) => github.crashRunner(name),
  };
}

/** One `FollowEvent` a line: the log so far, the log as it grows, and last the completed job. */
function follow(job: Job): ReadableStream<Uint8Array> {
  let stop: (() => void) | undefined;
  const cancel = () => {
    stop?.();
    stop = undefined;
  };
  function start(stream: ReadableStreamDefaultController<Uint8Array>): void {
    const send = (event: FollowEvent) => stream.enqueue(Buffer.from(`${JSON.stringify(event)}\n`));
    const decoder = new StringDecoder();
    let missed = 0;
    const reportGap = () => {
      if (missed > 0) send({ log: `\n[${missed} bytes not shown]\n` });
      missed = 0;
    };
    send({ log: job.log });
    const unfollow = job.follow((bytes) => {
      if ((stream.desiredSize ?? 0) <= 0) return void (missed += bytes.length);
      reportGap();
      send({ log: decoder.write(bytes) });
    });
    const keepalive = setInterval(() => send({ log: "" }), FOLLOW_KEEPALIVE_MS).unref();
    stop = () => {
      unfollow();
      clearInterval(keepalive);
    };
    void job.done.then(() => {
      if (!stop) return;
      cancel();
      reportGap();
      send({ job: jobDetail(job) });
      stream.close();
    });
  }
  return new ReadableStream({ start, cancel }, { highWaterMark: FOLLOW_BUFFER_BYTES, size: (chunk) => chunk.length });
}

/** Call it before the stand-in's first request. */
export function serveControl(github: GitHub): void {
  for (const [name, command] of Object.entries<(...args: any[]) => unknown>(commands(github))) {
    github.app.post(`/_lab/${name}`, async (call) => {
      try {
        return Response.json({ value: command(...(await call.req.json<unknown[]>())) });
      } catch (error) {
        return call.text((error as Error).message, 400);
      }
    });
  }
  github.app.get("/_lab/health", (call) => call.text("ok"));
  github.app.get("/_lab/follow/:id", (call) => {
    const job = github.job(Number(call.req.param("id")));
    if (!job) return call.text(`No job has the id ${call.req.param("id")}`, 404);
    return new Response(follow(job), { headers: { "content-type": "application/x-ndjson" } });
  });
}
