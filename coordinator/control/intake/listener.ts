import { messageOf, Refusal } from "../../../shared/runtime/errors.ts";
import { childController } from "../../../shared/runtime/abort.ts";
import { pause, SECOND } from "../../../shared/runtime/time.ts";
import type { Connection } from "../../../shared/github/connection.ts";
import { GitHubError, isAnswer } from "../../../shared/github/errors.ts";
import { acknowledge, acquireJobs, poll, refreshSession } from "../../../shared/github/sessions.ts";
import type { JobMessage, Session, Statistics } from "../../../shared/github/wire.ts";
import type { Term } from "../../term.ts";

export interface Subscription {
  pool: string;
  set: string;
  github(): Promise<Connection>;
  /** Makes sure of the scale set, and opens a session on it. */
  open(github: Connection): Promise<{ setId: number; session: Session }>;
  capacity(): number;
  /** Called before the messages are acknowledged, so they may come twice. */
  onNews(statistics: Statistics | undefined, messages: JobMessage[]): void;
}

/** GitHub answers a poll within about 50 s. */
const POLL_DEADLINE = 75 * SECOND;
const LONGEST_PAUSE = 15 * SECOND;

/** One scale set's long poll, for as long as its signal lasts. No error ends it. */
export class Listener {
  /** When GitHub last answered a poll. */
  answeredAt: number | undefined;
  readonly #term: Term;
  readonly #subscription: Subscription;
  readonly #signal: AbortSignal;
  #open: { setId: number; session: Session; after: number } | undefined;
  #poll: { scope: AbortController; capacity: number; startedAt: number } | undefined;
  #pause: AbortController | undefined;
  #stale = false;
  readonly stopped: Promise<void>;

  constructor(term: Term, subscription: Subscription, signal: AbortSignal) {
    this.#term = term;
    this.#subscription = subscription;
    this.#signal = signal;
    this.stopped = this.#run();
  }

  /** Something that may cure a failure has changed: try again now. `reopen` also checks the scale set again. */
  nudge(reopen = false): void {
    this.#pause?.abort();
    if (!reopen) return;
    this.#stale = true;
    this.#poll?.scope.abort();
  }

  /** Ends a poll that has hung, or that told GitHub another capacity: a new value travels only with a new poll. */
  check(): void {
    if (!this.#poll) return;
    const { scope, capacity, startedAt } = this.#poll;
    const age = this.#term.clock() - startedAt;
    const now = this.#subscription.capacity();
    const outdated = now !== capacity && (age > SECOND || now === 0 || capacity === 0);
    if (age > POLL_DEADLINE)
      this.#term.log.warn({ pool: this.#subscription.pool }, "a poll got no answer; polling again");
    if (outdated || age > POLL_DEADLINE) scope.abort();
  }

  async #run(): Promise<void> {
    const { pool, set } = this.#subscription;
    const subject = { topic: "GitHub", pool, set } as const;
    let failures = 0;
    while (!this.#signal.aborted) {
      try {
        await this.#round(() => this.#term.problems.clear(subject), failures > 0);
        failures = 0;
      } catch (error) {
        if (this.#signal.aborted) break;
        // A single failed poll is weather; what has been retried already, or will not pass, is news.
        if (failures > 0 || !this.#open || error instanceof Refusal)
          this.#term.problems.raise(subject, messageOf(error));
        const asked = error instanceof GitHubError ? (error.waitMs ?? 0) : 0;
        const delay = Math.min(LONGEST_PAUSE, Math.max(asked, 200 * 2 ** failures++));
        this.#pause = childController(this.#signal);
        await pause(delay * (0.5 + Math.random() / 2), this.#pause.signal);
        this.#pause.abort();
      }
    }
    this.#term.problems.clear(subject);
  }

  async #round(onHealthy: () => void, recovering: boolean): Promise<void> {
    const github = await this.#subscription.github();
    if (this.#stale) this.#open = undefined;
    this.#stale = false;
    if (!this.#open) {
      this.#open = { ...(await this.#subscription.open(github)), after: 0 };
      this.answeredAt = this.#term.clock();
      this.#subscription.onNews(this.#open.session.statistics ?? undefined, []);
      onHealthy();
    } else if (recovering) {
      await this.#refresh(github);
    }
    try {
      await this.#receive(github);
      onHealthy();
    } catch (error) {
      // Most often the queue token has expired. The next round refreshes it, and finds out if the session is gone.
      if (isAnswer(error, 400, 404)) this.#open = undefined;
      throw error;
    }
  }

  async #refresh(github: Connection): Promise<void> {
    const open = this.#open;
    if (!open) return;
    try {
      open.session = await refreshSession(github, open.setId, open.session.sessionId);
    } catch (error) {
      if (!isAnswer(error, 400, 404)) throw error;
      this.#open = undefined;
      return;
    }
    this.#subscription.onNews(open.session.statistics ?? undefined, []);
  }

  async #receive(github: Connection): Promise<void> {
    const open = this.#open;
    if (!open || this.#stale) return;
    if (!open.session.messageQueueUrl) {
      this.#open = undefined;
      throw new Error("GitHub opened a session with no message queue");
    }
    const scope = childController(this.#signal);
    const capacity = this.#subscription.capacity();
    const started = performance.now();
    this.#poll = { scope, capacity, startedAt: this.#term.clock() };
    const envelope = await poll(github, open.session, { after: open.after, capacity, signal: scope.signal })
      .catch((error: unknown) => {
        if (!scope.signal.aborted) throw error;
        return null;
      })
      .finally(() => {
        this.#poll = undefined;
        scope.abort();
      });
    if (envelope === null) return;
    this.answeredAt = this.#term.clock();
    if (!envelope) {
      // An empty answer has no statistics, and the last ones may have lagged. Nor may it make us spin.
      await pause(Math.max(0, 200 - (performance.now() - started)), this.#signal);
      return this.#refresh(github);
    }
    const { messageId, body, statistics } = envelope;
    this.#subscription.onNews(statistics ?? undefined, body);
    const offers = body
      .filter(({ messageType }) => messageType === "JobAvailable")
      .map((offer) => offer.runnerRequestId);
    if (offers.length > 0) await acquireJobs(github, open.setId, open.session, offers);
    await acknowledge(github, open.session, messageId);
    open.after = messageId;
  }
}
