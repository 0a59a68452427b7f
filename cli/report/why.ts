import type { FailureStatus, JobStatus, PoolStatus, Status } from "../../shared/protocol/status.ts";
import { counted, some } from "../terminal.ts";
import { failureAdvice, fitAdvice, waitAdvice } from "./advice.ts";
import { describeFailure } from "./format.ts";

export interface Reason {
  reason: string;
  /** What to change, where the reason does not say so itself. */
  change?: string;
}

export interface Answer {
  summary: string;
  reasons: Reason[];
}

const FAILURES_SHOWN = 5;

const failed = (failure: FailureStatus, now: number): Reason => ({
  reason: describeFailure(failure, now),
  change: failureAdvice(failure),
});

function poolNames({ pools }: Status): string {
  const names = pools.map(({ name }) => name);
  return some(names, 10) || "none";
}

function releaseReasons({ draining, problems }: Status): Reason[] {
  return [
    ...(draining ? [{ reason: "the release is drained, so no pool takes jobs", change: "berth drain --cancel" }] : []),
    ...problems.filter(({ pool }) => !pool).map(({ message }) => ({ reason: message })),
  ];
}

/** Why GitHub may leave jobs in its own queue, where Berth cannot see them. */
function intakeReasons({ name, intake, maxRunners, github }: PoolStatus): Reason[] {
  const raise = `raise pools.${name}.maxRunners`;
  if (maxRunners === 0) return [{ reason: `${name} is paused by maxRunners: 0`, change: raise }];
  if (!github.healthy) return [{ reason: `${name} is not connected to GitHub`, change: "run berth doctor" }];
  if (github.assigned < github.capacity) return [];
  const reason = `${name} has all ${counted(github.capacity, "job")} that it offers to take, so GitHub keeps others back`;
  const isShortOfRoom = intake === "fit" && github.capacity < maxRunners;
  return [{ reason, change: isShortOfRoom ? `add nodes, or set pools.${name}.intake: elastic` : raise }];
}

function waitReasons(pool: PoolStatus, status: Status): Reason[] {
  const problems = status.problems.filter((problem) => problem.pool === pool.name);
  const told = (message: string) => pool.waits.some((wait) => wait.message.includes(message));
  return [
    ...pool.waits.map((wait) => ({
      reason: `${counted(wait.jobs, "job")} of ${pool.name}: ${wait.message}`,
      change: problems.some(({ message }) => wait.message.includes(message))
        ? undefined
        : waitAdvice(wait, pool, status),
    })),
    ...problems.filter(({ message }) => !told(message)).map(({ message }) => ({ reason: message })),
  ];
}

function aboutPool(status: Status, name: string): Answer {
  // GitHub ignores the case of labels.
  const pool = status.pools.find((each) => each.name.toLowerCase() === name.toLowerCase());
  if (!pool) {
    const reasons = releaseReasons(status);
    const summary = `no pool ${name} runs (there is: ${poolNames(status)})`;
    if (reasons.length === 0) throw new Error(`${summary}; give a pool's name, or the URL of a run`);
    return { summary, reasons };
  }
  const { waiting, starting, idle, busy, room, fit, notes } = pool;
  const misfit = { reason: `no node can hold a berth: ${fit.others || "there are no nodes"}`, change: fitAdvice(pool) };
  const failures = status.failures.filter((failure) => failure.pool === pool.name).slice(-FAILURES_SHOWN);
  const reasons = [
    ...releaseReasons(status),
    ...waitReasons(pool, status),
    ...(room && fit.nodes === 0 && !pool.waits.some(({ reason }) => reason === "no-room") ? [misfit] : []),
    ...intakeReasons(pool),
    ...failures.map((failure) => failed(failure, status.now)),
    ...notes.map((reason) => ({ reason })),
  ];
  const unseen = {
    reason: "nothing holds this pool back, and GitHub has assigned it no job that waits",
    change: `if a job is queued, check that its runs-on is ${pool.name} and that the runner group admits its repository`,
  };
  return {
    summary: `${pool.name}: ${waiting} waiting, ${starting} starting, ${idle} idle, ${busy} busy`,
    reasons: reasons.length > 0 ? reasons : [unseen],
  };
}

/** Reduces the URL of a run, of one of its attempts or of one of its jobs to the same key. */
function runKey(address: string): string | undefined {
  const url = URL.parse(address);
  const run = /^\/[^/]+\/[^/]+\/actions\/runs\/\d+(?=\/|$)/.exec(url?.pathname ?? "")?.[0];
  return run && `${url?.host.replace(/^www\./, "")}${run}`.toLowerCase();
}

function unknownRun(status: Status): Answer {
  const crowded = status.pools.filter(({ waiting, queue }) => waiting > queue.length);
  return {
    summary: "Berth knows of no job of this run that waits, runs or has lost its runner",
    reasons: [
      ...releaseReasons(status),
      ...crowded.map(({ name, waiting }) => ({
        reason: `it may be among the ${counted(waiting, "job")} that wait for ${name}, not all of which are known by name`,
        change: `see berth why ${name}`,
      })),
      ...status.pools.flatMap(intakeReasons),
      {
        reason:
          "a job that ended by itself has its log on GitHub; one that is still queued has been assigned to no pool",
        change: `check its runs-on (the pools are: ${poolNames(status)}), the runner group's access, and needs, concurrency and approvals`,
      },
    ],
  };
}

function aboutRun(status: Status, address: string): Answer {
  const key = runKey(address);
  if (!key) throw new Error("that is not the URL of a run, such as https://github.com/acme/app/actions/runs/123");
  const isOfRun = (job: JobStatus | undefined) => job !== undefined && runKey(job.url) === key;
  const queues = status.pools
    .map((pool) => ({ pool, names: pool.queue.filter(isOfRun).map(({ name }) => `"${name}"`) }))
    .filter(({ names }) => names.length > 0);
  const running = status.nodes.flatMap(({ name, berths }) =>
    berths
      .filter(({ job, phase }) => phase === "busy" && isOfRun(job))
      .map(({ job, id }) => ({ reason: `"${job?.name}" runs on ${name}, in the pod ${id}` })),
  );
  const failures = status.failures.filter(({ job }) => isOfRun(job));
  const waiting = queues.flatMap(({ names }) => names).length;
  if (waiting + running.length + failures.length === 0) return unknownRun(status);
  return {
    summary: `jobs of this run: ${waiting} waiting, ${running.length} running, ${failures.length} failed`,
    reasons: [
      ...(waiting > 0 ? releaseReasons(status) : []),
      ...queues.flatMap(({ pool, names }) => [
        { reason: `in the queue of ${pool.name}: ${some(names, 5)}` },
        ...waitReasons(pool, status),
      ]),
      ...failures.map((failure) => failed(failure, status.now)),
      ...running,
    ],
  };
}

/** `subject` is a pool's name or a run's URL. Throws if it is neither. */
export function why(status: Status, subject: string): Answer {
  if (!subject.includes("/")) return aboutPool(status, subject);
  return aboutRun(status, subject.includes("://") ? subject : `https://${subject}`);
}

export function answerLines({ summary, reasons }: Answer): string[] {
  return [
    summary,
    ...reasons.flatMap(({ reason, change }) => [`- ${reason}`, ...(change ? [`  change: ${change}`] : [])]),
  ];
}
