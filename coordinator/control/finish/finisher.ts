import { BackgroundActions } from "../../../shared/runtime/background-actions.ts";
import { messageOf } from "../../../shared/runtime/errors.ts";
import { tolerate } from "../../../shared/kube/client.ts";
import { paths } from "../../../shared/kube/paths.ts";
import { BUSY_PATCH, LABEL } from "../../../shared/pods/labels.ts";
import { SECOND } from "../../../shared/runtime/time.ts";
import type { Agent } from "../../state/nodes.ts";
import type { Shape } from "../launch/dry-run.ts";
import type { PoolRuntime } from "../intake/intake.ts";
import type { Term } from "../../term.ts";
import { type Berth, newId } from "../../model/berth.ts";
import type { Book } from "../../state/berths.ts";
import { type Outcome, outcomeOf } from "../../decide/outcome.ts";
import type { Registrar } from "../register/registrar.ts";
import type { Verdict } from "../../decide/verdict.ts";

/** The agent reads a pod's deletion time as the supervisor's deadline, so a short grace stops a runner at once. */
const RETIRE_GRACE_SECONDS = 5;
const LEASE_TIMEOUT = 20 * SECOND;
const ASK_AGAIN = 30 * SECOND;
/** Long enough for GitHub's message about the job to come, which may be after the pod has gone. */
const REMEMBER = 20 * SECOND;

/** Carries out what has been decided for berths. */
export class Keeper {
  /** When a quota last refused a runner pod. */
  quotaFullAt = Number.NEGATIVE_INFINITY;
  readonly #term: Term;
  readonly #book: Book;
  readonly #registrar: Registrar;
  readonly #actions: BackgroundActions;
  readonly #onOutcome: (berth: Berth, outcome: Outcome) => void;
  readonly #swept = new WeakSet<Berth>();

  constructor(term: Term, book: Book, registrar: Registrar, onOutcome: (berth: Berth, outcome: Outcome) => void) {
    this.#term = term;
    this.#book = book;
    this.#registrar = registrar;
    this.#actions = new BackgroundActions(term.log, term.signal);
    this.#onOutcome = onOutcome;
  }

  lease(pool: PoolRuntime, { revision, room, runner }: Shape, node: string, { link }: Agent, pending: Berth[]): Berth {
    const { clock, log, metrics } = this.#term;
    const [id, now] = [newId(pool.config.name), clock()];
    const berth: Berth = {
      id,
      set: pool.key,
      pool: pool.config.name,
      node,
      revision,
      room,
      madeAt: now,
      stageAt: now,
      registration: "none",
    };
    this.#book.berths.set(id, berth);
    log.debug({ pool: berth.pool, berth: id, node }, "leased");
    link
      .call(
        "lease",
        { id, room, pod: runner, pending: Object.fromEntries(pending.map((each) => [each.id, each.room])) },
        LEASE_TIMEOUT,
      )
      .then(
        (answer) => {
          if (answer.accepted) return;
          this.#book.berths.delete(id);
          metrics.countOutcome(berth.pool, answer.cause === "node" ? "refused" : "failed-to-start");
          if (answer.message.includes("exceeded quota")) this.quotaFullAt = clock();
          if (answer.cause === "node") pool.refusedBy(node, clock(), now);
          else
            pool.failed(clock(), now, `the cluster refuses the runner pod: ${answer.message.replace(` "${id}"`, "")}`);
          this.#term.wake();
        },
        (error: unknown) => {
          log.debug({ berth: id, node }, `a lease got no answer: ${messageOf(error)}`);
          berth.doubted = true;
        },
      );
    return berth;
  }

  carryOut(berth: Berth, verdict: Verdict, now: number): void {
    if (berth.stage && berth.stage !== "unregistered") this.#registrar.forgetAnswer(berth);
    switch (verdict.action) {
      case "forget":
        this.#book.berths.delete(berth.id);
        return;
      case "protect": {
        const patch = () => this.#term.kube.patch(this.#podPath(berth), BUSY_PATCH).catch(tolerate(404));
        return this.#actions.run(`protect ${berth.id}`, patch);
      }
      case "retire":
        if (verdict.outcome) this.#settle(berth, verdict.outcome);
        return this.retire(berth, verdict.reason, now);
      case "clear-away":
        return this.#clearAway(berth, verdict.pods, now);
      case "keep":
        return this.#registrar.anticipate(berth);
    }
  }

  retire(berth: Berth, reason: string, now: number): void {
    if (now < (berth.holdUntil ?? 0) || !berth.pod) return;
    if (!berth.retiring && !berth.settled)
      this.#term.log.info({ pool: berth.pool, berth: berth.id, node: berth.node }, `retiring: ${reason}`);
    berth.retiring = true;
    this.#actions.run(`retire ${berth.id}`, async () => {
      if (await this.#unregister(berth)) await this.#term.kube.remove(this.#podPath(berth), RETIRE_GRACE_SECONDS);
      else berth.takenAt = this.#term.clock();
      this.#term.wake();
    });
  }

  #podPath(berth: Berth): string {
    return paths.pods(this.#term.release.jobNamespace, berth.id);
  }

  async #unregister(berth: Berth): Promise<boolean> {
    const removed = (await this.#registrar.unregister(berth)) === "removed";
    if (!removed) berth.holdUntil = this.#term.clock() + ASK_AGAIN;
    return removed;
  }

  #settle(berth: Berth, outcome: Outcome): void {
    if (berth.settled) return;
    berth.settled = true;
    // An ephemeral runner's registration goes with its job.
    if (outcome.kind === "done" && berth.completedAt !== undefined) berth.registration = "removed";
    this.#onOutcome(berth, outcome);
  }

  #clearAway(berth: Berth, pods: boolean, now: number): void {
    const { kube, release } = this.#term;
    // A node that is only cut off may still be running the job: its fate is known once GitHub lets the runner go.
    const undecided = berth.lost && berth.goneAt === undefined && berth.registration !== "removed";
    if (!undecided) this.#settle(berth, outcomeOf(berth));
    if (berth.registration !== "removed" && now >= (berth.holdUntil ?? 0)) {
      this.#actions.run(`unregister ${berth.id}`, () => this.#unregister(berth));
    }
    if (pods && !undecided && !this.#swept.has(berth)) {
      const all = `${paths.pods(release.jobNamespace)}?labelSelector=${LABEL.berth}%3D${berth.id}`;
      this.#actions.run(`remove the pods of ${berth.id}`, async () => {
        await kube.remove(all, berth.lost ? 0 : 1);
        this.#swept.add(berth);
      });
    }
    if (berth.registration === "removed" && now - (berth.goneAt ?? now) > REMEMBER) this.#book.berths.delete(berth.id);
  }
}
