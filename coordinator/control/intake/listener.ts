import type { Connection } from "../../../shared/github/connection.ts";
import { GitHubError, isAnswer } from "../../../shared/github/errors.ts";
import { acknowledge, acquireJobs, poll, refreshSession } from "../../../shared/github/sessions.ts";
import type { Envelope, JobMessage, Session, Statistics } from "../../../shared/github/wire.ts";
import { childController } from "../../../shared/runtime/abort.ts";
import { messageOf, Refusal } from "../../../shared/runtime/errors.ts";
import type { Logger } from "../../../shared/runtime/log.ts";
import { type Clock, pause, SECOND } from "../../../shared/runtime/time.ts";
import type { ProblemSink, Subject } from "../../state/problems.ts";

interface Parts {
  log: Logger;
  clock: Clock;
  signal: AbortSignal;
  problems: ProblemSink;
  subject: Subject;
  connect(): Promise<Connection>;
  /** Makes sure of the scale set, and opens a session on it. */
  open(github: Connection): Promise<{ scaleSetId: number; session: Session }>;
  capacity(): number;
  onAnswer(): void;
  /** Called before the messages are acknowledged, so they may come twice. */
  onNews(statistics: Statistics | undefined, messages: JobMessage[]): void;
}

interface OpenSession {
  scaleSetId: number;
  session: Session;
  lastMessageId: number;
}

/** GitHub answers a poll within about 50 s. */
const POLL_DEADLINE = 75 * SECOND;
/** Keeps a server that answers at once with nothing from making the loop spin. */
const SHORTEST_POLL = 200;
const FIRST_PAUSE = 200;
const LONGEST_PAUSE = 15 * SECOND;

/** One pool's long poll at GitHub, for as long as its signal lasts. No error ends it. */
export class Listener {
  readonly stopped: Promise<void>;
  readonly #parts: Parts;
  #open: OpenSession | undefined;
  #mustReopen = false;
  #poll: { controller: AbortController; capacity: number; startedAt: number } | undefined;
  #pause: AbortController | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.stopped = this.#run();
  }

  /** Cuts short the pause after a failure, because something has changed that may cure it. */
  retryNow(): void {
    this.#pause?.abort();
  }

  /** Checks the scale set again, and opens a new session. */
  reopen(): void {
    this.retryNow();
    this.#mustReopen = true;
    this.#poll?.controller.abort();
  }

  /** Ends a poll that has hung, or that told GitHub another capacity: a new capacity travels only with a new poll. */
  endStalePoll(): void {
    if (!this.#poll) return;
    const { log, clock, subject } = this.#parts;
    const { controller, capacity: told, startedAt } = this.#poll;
    const age = clock() - startedAt;
    const wanted = this.#parts.capacity();
    // Stopping or resuming intake is urgent. Other changes are sent at most once a second.
    const isOutdated = wanted !== told && (age > SECOND || wanted === 0 || told === 0);
    const hasHung = age > POLL_DEADLINE;
    if (hasHung) log.warn({ pool: subject.pool }, "a poll got no answer; polling again");
    if (isOutdated || hasHung) controller.abort();
  }

  async #run(): Promise<void> {
    const { signal, problems, subject } = this.#parts;
    let failures = 0;
    while (!signal.aborted) {
      try {
        await this.#round(failures > 0);
        failures = 0;
      } catch (error) {
        if (signal.aborted) break;
        // One failed poll of an open session is routine, as when its token expires. Any other failure is reported.
        const isRoutine = failures === 0 && this.#open !== undefined && !(error instanceof Refusal);
        if (!isRoutine) problems.raise(subject, messageOf(error));
        await this.#pauseAfter(error, failures);
        failures++;
      }
    }
    problems.clear(subject);
  }

  async #pauseAfter(error: unknown, earlierFailures: number): Promise<void> {
    const askedMs = error instanceof GitHubError ? (error.waitMs ?? 0) : 0;
    const delay = Math.min(LONGEST_PAUSE, Math.max(askedMs, FIRST_PAUSE * 2 ** earlierFailures));
    this.#pause = childController(this.#parts.signal);
    await pause(delay * (0.5 + Math.random() / 2), this.#pause.signal);
    this.#pause.abort();
  }

  async #round(afterFailure: boolean): Promise<void> {
    const { problems, subject } = this.#parts;
    const github = await this.#parts.connect();
    if (this.#mustReopen) this.#open = undefined;
    this.#mustReopen = false;
    if (!this.#open) {
      this.#open = { ...(await this.#parts.open(github)), lastMessageId: 0 };
      this.#parts.onAnswer();
      this.#parts.onNews(this.#open.session.statistics ?? undefined, []);
      problems.clear(subject);
    } else if (afterFailure) {
      await this.#refresh(github, this.#open);
    }
    try {
      if (this.#open && !this.#mustReopen) await this.#receive(github, this.#open);
      problems.clear(subject);
    } catch (error) {
      // These two mean that the session is gone. After any other error the next round refreshes the session's token.
      if (isAnswer(error, 400, 404)) this.#open = undefined;
      throw error;
    }
  }

  async #refresh(github: Connection, open: OpenSession): Promise<void> {
    try {
      open.session = await refreshSession(github, open.scaleSetId, open.session.sessionId);
    } catch (error) {
      if (!isAnswer(error, 400, 404)) throw error;
      this.#open = undefined;
      return;
    }
    this.#parts.onNews(open.session.statistics ?? undefined, []);
  }

  async #receive(github: Connection, open: OpenSession): Promise<void> {
    if (!open.session.messageQueueUrl) {
      this.#open = undefined;
      throw new Error("GitHub opened a session with no message queue");
    }
    const startedAt = performance.now();
    const envelope = await this.#pollOnce(github, open);
    if (envelope === "cancelled") return;
    this.#parts.onAnswer();
    if (!envelope) {
      await pause(Math.max(0, SHORTEST_POLL - (performance.now() - startedAt)), this.#parts.signal);
      // An empty answer has no statistics, and the last ones may have lagged. A refresh brings new ones.
      return this.#refresh(github, open);
    }
    const { messageId, body, statistics } = envelope;
    this.#parts.onNews(statistics ?? undefined, body);
    const available = body.filter(({ messageType }) => messageType === "JobAvailable");
    const requestIds = available.map(({ runnerRequestId }) => runnerRequestId);
    if (requestIds.length > 0) await acquireJobs(github, open.scaleSetId, open.session, requestIds);
    await acknowledge(github, open.session, messageId);
    open.lastMessageId = messageId;
  }

  async #pollOnce(github: Connection, open: OpenSession): Promise<Envelope | undefined | "cancelled"> {
    const controller = childController(this.#parts.signal);
    const capacity = this.#parts.capacity();
    this.#poll = { controller, capacity, startedAt: this.#parts.clock() };
    try {
      return await poll(github, open.session, { after: open.lastMessageId, capacity, signal: controller.signal });
    } catch (error) {
      if (controller.signal.aborted) return "cancelled";
      throw error;
    } finally {
      this.#poll = undefined;
      controller.abort();
    }
  }
}
