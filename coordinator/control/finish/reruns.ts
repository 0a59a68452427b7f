import type { Connections } from "../../../shared/github/connections.ts";
import { isAnswer } from "../../../shared/github/errors.ts";
import type { JobMessage } from "../../../shared/github/wire.ts";
import type { JobRef, RerunIntent } from "../../../shared/protocol/ledger.ts";
import { messageOf } from "../../../shared/runtime/errors.ts";
import type { Logger } from "../../../shared/runtime/log.ts";
import { type Clock, DAY, SECOND } from "../../../shared/runtime/time.ts";
import { decideRerun } from "../../decide/rerun.ts";
import { type Berth, jobOf } from "../../model/berth.ts";
import { jobRef } from "../../model/job.ts";
import type { PoolState } from "../../model/pool/pool.ts";
import type { Ledger } from "../../state/ledger.ts";
import type { PoolStore } from "../../state/pools.ts";
import { type ProblemSink, poolSubject } from "../../state/problems.ts";

interface Parts {
  log: Logger;
  clock: Clock;
  connections: Pick<Connections, "to">;
  pools: Pick<PoolStore, "get" | "all" | "values">;
  ledger: Pick<Ledger, "reruns" | "recordReruns">;
  problems: ProblemSink;
  metrics: { countReruns(pool: string, jobs: number): void };
}

const CHECK_EVERY = 30 * SECOND;
/** REST calls are scarce, so runs take turns when there are more. */
const RUNS_PER_CHECK = 10;
const GIVE_UP_AFTER = 2 * DAY;
const MOST_INTENTS = 1000;

const runOf = ({ job }: RerunIntent) => `${job?.owner}/${job?.repository}/${job?.runId}`;

/** Unset if a person or an earlier leader has re-run the run meanwhile. */
function problemOf(error: unknown): string | undefined {
  if (/already running/.test(messageOf(error))) return undefined;
  const lacksRight = isAnswer(error, 403, 404) && error.waitMs === undefined;
  const fix = lacksRight ? "; an App needs the permission Actions: write, a PAT the scope repo" : "";
  return `a lost job cannot be re-run: ${messageOf(error)}${fix}`;
}

/**
 * Re-runs jobs that were lost to infrastructure, for the pools that ask for it. GitHub allows that once a run is over.
 */
export class Reruns {
  readonly #parts: Parts;
  /** Why the last try failed, for each intent that is still open. */
  readonly #failures = new WeakMap<RerunIntent, string>();
  #dueAt = 0;
  #checking = false;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  noteLoss(berth: Berth): void {
    const { clock, pools, ledger } = this.#parts;
    const isKnown = ledger.reruns.some(({ runner }) => runner === berth.id);
    if (isKnown || !pools.get(berth.poolKey)?.config.reruns) return;
    const intent = { set: berth.poolKey, runner: berth.id, job: jobOf(berth)?.ref, lostAt: clock() };
    ledger.recordReruns([...ledger.reruns, intent].slice(-MOST_INTENTS));
  }

  /** A leader that never saw a lost job start learns its run from GitHub's message that the job has failed. */
  noteMessage(message: JobMessage): void {
    const { ledger } = this.#parts;
    const unnamed = ledger.reruns.find(({ runner, job }) => !job && runner === message.runnerName);
    if (!unnamed) return;
    const named = { ...unnamed, job: jobRef(message) };
    ledger.recordReruns(ledger.reruns.map((intent) => (intent === unnamed ? named : intent)));
  }

  async pass(): Promise<void> {
    const { clock, pools, ledger } = this.#parts;
    const now = clock();
    if (this.#checking || now < this.#dueAt || ledger.reruns.length === 0 || !pools.values) return;
    this.#dueAt = now + CHECK_EVERY;
    this.#checking = true;
    try {
      await this.#checkRuns(now);
      this.#reportFailures();
    } finally {
      this.#checking = false;
    }
  }

  async #checkRuns(now: number): Promise<void> {
    const { pools, ledger } = this.#parts;
    const isWanted = (intent: RerunIntent) =>
      pools.get(intent.set)?.config.reruns && now - intent.lostAt < GIVE_UP_AFTER;
    ledger.recordReruns(ledger.reruns.filter(isWanted));
    const named = ledger.reruns.filter(({ job }) => job);
    const runs = [...Map.groupBy(named, runOf).values()];
    for (const intents of runs.slice(0, RUNS_PER_CHECK)) {
      const open = await this.#checkRun(intents);
      const others = ledger.reruns.filter((intent) => !intents.includes(intent));
      // A run that has had its turn goes to the back.
      ledger.recordReruns([...others, ...open]);
    }
  }

  /** Takes the intents of one run, and returns those that are still open. */
  async #checkRun(intents: RerunIntent[]): Promise<RerunIntent[]> {
    const [first] = intents as [Required<RerunIntent>];
    const pool = this.#parts.pools.get(first.set);
    if (!pool) return [];
    try {
      const open = await this.#rerun(pool, first.job, intents);
      this.#noteFailure(open, undefined);
      return open;
    } catch (error) {
      this.#noteFailure(intents, problemOf(error));
      return intents;
    }
  }

  async #rerun(
    { config }: PoolState,
    { owner, repository: repo, runId }: JobRef,
    intents: RerunIntent[],
  ): Promise<RerunIntent[]> {
    const { log, connections, metrics } = this.#parts;
    const where = { owner, repo, run_id: runId };
    const github = await connections.to(config);
    const { data: run } = await github.rest("get-run", ({ rest }) => rest.actions.getWorkflowRun(where));
    if (run.status !== "completed") return intents;
    const jobs = await github.rest("list-jobs", (octokit) =>
      octokit.paginate(octokit.rest.actions.listJobsForWorkflowRun, { ...where, filter: "all", per_page: 100 }),
    );
    const decision = decideRerun(run, jobs, new Set(intents.map(({ runner }) => runner)), config.reruns);
    if (decision.action === "drop") return [];
    await github.rest("rerun", ({ rest }) =>
      decision.action === "failed-jobs"
        ? rest.actions.reRunWorkflowFailedJobs(where)
        : rest.actions.reRunJobForWorkflowRun({ owner, repo, job_id: decision.jobs[0]?.id ?? 0 }),
    );
    metrics.countReruns(config.name, decision.jobs.length);
    log.info({ pool: config.name, run: runId, jobs: decision.jobs.map(({ name }) => name) }, "re-running lost jobs");
    return intents.filter(({ runner }) => !decision.jobs.some((job) => job.runner_name === runner));
  }

  #noteFailure(intents: RerunIntent[], message: string | undefined): void {
    for (const intent of intents) {
      if (message) this.#failures.set(intent, message);
      else this.#failures.delete(intent);
    }
  }

  /** A pool has the problem for as long as one of its lost jobs still waits after a failed try. */
  #reportFailures(): void {
    const { pools, ledger, problems } = this.#parts;
    const messages = new Map<string, string>();
    for (const intent of ledger.reruns) {
      const message = this.#failures.get(intent);
      if (message) messages.set(intent.set, message);
    }
    for (const pool of pools.all()) {
      const message = messages.get(pool.key);
      if (message) problems.raise(poolSubject("Rerun", pool), message);
      else problems.clear(poolSubject("Rerun", pool));
    }
  }
}
