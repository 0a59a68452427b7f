import { messageOf } from "../../../shared/runtime/errors.ts";
import { DAY, SECOND } from "../../../shared/runtime/time.ts";
import type { Berth } from "../../model/berth.ts";
import { isAnswer } from "../../../shared/github/errors.ts";
import type { JobMessage } from "../../../shared/github/wire.ts";
import type { RerunIntent } from "../../../shared/protocol/ledger.ts";
import type { Ledger } from "../../state/ledger.ts";
import { type JobRef, jobRef } from "../../model/job.ts";
import type { Pools } from "../../state/pools.ts";
import type { PoolRuntime } from "../intake/intake.ts";
import type { Term } from "../../term.ts";
import { decideRerun } from "../../decide/rerun.ts";

const CHECK_EVERY = 30 * SECOND;
/** REST calls are scarce; runs take turns when there are more. */
const RUNS_PER_CHECK = 10;
const GIVE_UP_AFTER = 2 * DAY;
const MOST_INTENTS = 1000;

/** Re-runs jobs that were lost to infrastructure, for pools that ask for it. */
export class Reruns {
  readonly #term: Term;
  readonly #ledger: Ledger;
  readonly #pools: Pools;
  #dueAt = 0;
  #checking = false;

  constructor(term: Term, ledger: Ledger, pools: Pools) {
    this.#term = term;
    this.#ledger = ledger;
    this.#pools = pools;
  }

  noteLoss({ set, id, job }: Berth): void {
    if (!this.#pools.active.get(set)?.config.reruns || this.#ledger.reruns.some(({ runner }) => runner === id)) return;
    this.#ledger.reruns = [...this.#ledger.reruns, { set, runner: id, job, lostAt: this.#term.clock() }].slice(
      -MOST_INTENTS,
    );
    this.#ledger.saveSoon();
  }

  /** A leader that never saw the job start learns its run when GitHub gives it up. */
  noteMessage(message: JobMessage): void {
    const intent = this.#ledger.reruns.find(({ runner, job }) => !job && runner === message.runnerName);
    if (!intent) return;
    intent.job = jobRef(message);
    this.#ledger.saveSoon();
  }

  pass(): void {
    const now = this.#term.clock();
    if (this.#checking || now < this.#dueAt || this.#ledger.reruns.length === 0 || !this.#pools.values) return;
    this.#dueAt = now + CHECK_EVERY;
    this.#checking = true;
    void this.#check(now).finally(() => {
      this.#checking = false;
    });
  }

  async #check(now: number): Promise<void> {
    const ledger = this.#ledger;
    ledger.reruns = ledger.reruns.filter(
      ({ set, lostAt }) => this.#pools.active.get(set)?.config.reruns && now - lostAt < GIVE_UP_AFTER,
    );
    const byRun = Map.groupBy(
      ledger.reruns.filter(({ job }) => job),
      ({ job }) => `${job?.owner}/${job?.repository}/${job?.runId}`,
    );
    for (const intents of [...byRun.values()].slice(0, RUNS_PER_CHECK)) {
      const { set, job } = intents[0] as Required<RerunIntent>;
      const pool = this.#pools.active.get(set);
      const left = pool ? await this.#tryRun(pool, job, intents) : [];
      ledger.reruns = [...ledger.reruns.filter((intent) => !intents.includes(intent)), ...left];
    }
    ledger.saveSoon();
  }

  /** Returns the intents that are still open. */
  async #tryRun(
    pool: PoolRuntime,
    { owner, repository: repo, runId }: JobRef,
    intents: RerunIntent[],
  ): Promise<RerunIntent[]> {
    const { problems, log, metrics } = this.#term;
    const subject = { topic: "Rerun", pool: pool.config.name, set: pool.key } as const;
    const where = { owner, repo, run_id: runId };
    try {
      const github = await pool.github();
      const { data: run } = await github.rest("get-run", ({ rest }) => rest.actions.getWorkflowRun(where));
      if (run.status !== "completed") return intents;
      const jobs = await github.rest("list-jobs", (octokit) =>
        octokit.paginate(octokit.rest.actions.listJobsForWorkflowRun, { ...where, filter: "all", per_page: 100 }),
      );
      const decision = decideRerun(run, jobs, new Set(intents.map(({ runner }) => runner)), pool.config.reruns);
      if (decision.action === "drop") return [];
      await github.rest("rerun", ({ rest }) =>
        decision.action === "failed-jobs"
          ? rest.actions.reRunWorkflowFailedJobs(where)
          : rest.actions.reRunJobForWorkflowRun({ owner, repo, job_id: decision.jobs[0]?.id ?? 0 }),
      );
      problems.clear(subject);
      metrics.countReruns(subject.pool, decision.jobs.length);
      log.info({ pool: subject.pool, run: runId, jobs: decision.jobs.map(({ name }) => name) }, "re-running lost jobs");
      return intents.filter(({ runner }) => !decision.jobs.some((job) => job.runner_name === runner));
    } catch (error) {
      const lacksRight = isAnswer(error, 403, 404) && error.waitMs === undefined;
      const fix = lacksRight ? "; an App needs the permission Actions: write, a PAT the scope repo" : "";
      if (!/already running/.test(messageOf(error)))
        problems.raise(subject, `a lost job cannot be re-run: ${messageOf(error)}${fix}`);
      return intents;
    }
  }
}
