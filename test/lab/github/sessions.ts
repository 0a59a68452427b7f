// A scale set's one session, and the calls that need its queue token.
import { randomUUID } from "node:crypto";
import type { Auth } from "./auth.ts";
import type { Waits } from "./clock.ts";
import {
  type Call,
  list,
  NO_CONTENT,
  ok,
  origin,
  Refusal,
  type Reply,
  type Route,
  readJson,
  SCALE_SETS,
  serviceError,
} from "./http.ts";
import type { Jobs } from "./jobs.ts";
import type { Messages } from "./messages.ts";
import type { ScaleSets } from "./scale-sets.ts";
import type { ScaleSet, Session, State } from "./state.ts";

const QUEUE = "/_queues/:id/messages";
const MAX_CAPACITY = 2 ** 31 - 1;

export class Sessions {
  readonly #state: State;
  readonly #auth: Auth;
  readonly #sets: ScaleSets;
  readonly #jobs: Jobs;
  readonly #messages: Messages;
  readonly #holds: Waits<() => void>;

  constructor(state: State, auth: Auth, sets: ScaleSets, jobs: Jobs, messages: Messages) {
    this.#state = state;
    this.#auth = auth;
    this.#sets = sets;
    this.#jobs = jobs;
    this.#messages = messages;
    this.#holds = state.clock.waits(
      () => state.settings.pollHoldMs,
      (wake) => wake(),
    );
  }

  /** Its owner then gets 401 on a poll, 404 on a refresh and 400 on closing. */
  drop(set: ScaleSet): void {
    const { session } = set;
    set.session = undefined;
    for (const wake of session?.polls ?? []) wake();
  }

  routes(): Route[] {
    const { settings } = this.#state;
    const addressed = (call: Call) => this.#sets.named(call, this.#auth.service(call).scope);
    return [
      { name: "createSession", method: "POST", path: `${SCALE_SETS}/:id/sessions`, handle: (call) => this.#open(call) },
      {
        name: "refreshSession",
        method: "PATCH",
        path: `${SCALE_SETS}/:id/sessions/:session`,
        handle: (call) => {
          const set = addressed(call);
          if (!set.session || set.session.id !== call.req.param("session")) {
            throw serviceError(404, "RunnerAdminException", "The session was not found.");
          }
          set.session.seenAt = this.#state.clock.now();
          return this.#view(call, set, set.session);
        },
      },
      {
        name: "deleteSession",
        method: "DELETE",
        path: `${SCALE_SETS}/:id/sessions/:session`,
        handle: (call) => {
          const set = addressed(call);
          if (set.session?.id !== call.req.param("session")) {
            throw serviceError(400, "RunnerScaleSetSessionExpiredException", "The session is no longer valid.");
          }
          this.drop(set);
          return NO_CONTENT;
        },
      },
      { name: "poll", method: "GET", path: QUEUE, handle: (call) => this.#poll(call) },
      {
        name: "acknowledge",
        method: "DELETE",
        path: `${QUEUE}/:message`,
        handle: (call) => {
          this.#messages.acknowledge(this.#queue(call).set, Number(call.req.param("message")));
          return NO_CONTENT;
        },
      },
      {
        name: "acquireJobs",
        method: "POST",
        path: `${SCALE_SETS}/:id/acquirejobs`,
        handle: async (call) => {
          if (settings.mode === "direct") return { status: 404, body: "404 page not found" };
          const ids: unknown = await readJson(call);
          const { set } = this.#owned(call);
          if (!Array.isArray(ids)) throw serviceError(400, "ArgumentException", "The body must be an array of ids.");
          return list(this.#jobs.acquire(set, ids));
        },
      },
      {
        name: "acquirableJobs",
        method: "GET",
        path: `${SCALE_SETS}/:id/acquirablejobs`,
        handle: (call) => {
          const set = addressed(call);
          const offers = [...set.offered.values()].map((job) => this.#jobs.offer(set, job));
          return offers.length > 0 ? list(offers) : NO_CONTENT;
        },
      },
    ];
  }

  async #open(call: Call): Promise<Reply> {
    const { scope } = this.#auth.service(call);
    const { ownername: ownerName } = await readJson(call);
    const set = this.#sets.named(call, scope);
    const now = this.#state.clock.now();
    const old = set.session;
    if (old && (old.polls.size > 0 || now - old.seenAt < this.#state.settings.sessionHoldMs)) {
      const message = `The scale set ${set.name} already has an active session for owner ${old.ownerName}.`;
      throw serviceError(409, "RunnerScaleSetSessionConflictException", message);
    }
    set.session = { id: randomUUID(), scaleSetId: set.id, ownerName, seenAt: now, polls: new Set() };
    return this.#view(call, set, set.session);
  }

  #view(call: Call, set: ScaleSet, session: Session): Reply {
    const { emptyQueueUrl, queueUrlQuery } = this.#state.settings;
    const query = queueUrlQuery ? `?sessionId=${session.id}&api-version=6.0-preview` : "";
    return ok({
      sessionId: session.id,
      ownerName: session.ownerName,
      runnerScaleSet: this.#sets.view(call, set),
      messageQueueUrl: emptyQueueUrl ? "" : origin(call) + QUEUE.replace(":id", String(set.id)) + query,
      messageQueueAccessToken: this.#auth.queueToken(this.#auth.service(call), session.id),
      statistics: this.#messages.statistics(set),
    });
  }

  /** The set and session of a call that carries a queue token. */
  #owned(call: Call): { set: ScaleSet; session: Session } {
    const token = this.#auth.service(call, "queue");
    const set = this.#sets.named(call, token.scope);
    if (!set.session || set.session.id !== token.sessionId) throw new Refusal({ status: 401 });
    return { set, session: set.session };
  }

  #queue(call: Call): { set: ScaleSet; session: Session } {
    const owned = this.#owned(call);
    if (this.#state.settings.queueUrlQuery && call.req.query("sessionId") !== owned.session.id) {
      throw serviceError(400, "ArgumentException", "The queue URL's query was dropped.");
    }
    return owned;
  }

  async #poll(call: Call): Promise<Reply> {
    const { set, session } = this.#queue(call);
    const header = call.req.header("x-scalesetmaxcapacity") ?? String(MAX_CAPACITY);
    if (!/^\d+$/.test(header) || Number(header) > MAX_CAPACITY) {
      throw serviceError(400, "ArgumentException", `X-ScaleSetMaxCapacity is out of range: ${header}`);
    }
    session.capacity = Number(header);

    const { outgoing } = call.env;
    const { promise: woken, resolve: wake } = Promise.withResolvers<void>();
    session.polls.add(wake);
    this.#jobs.fill(set);
    if (!set.envelope && set.backlog.length === 0 && !outgoing.destroyed) {
      this.#holds.start(wake);
      outgoing.once("close", wake);
      await woken;
      this.#holds.stop(wake);
    }
    session.polls.delete(wake);
    session.seenAt = this.#state.clock.now();

    if (outgoing.destroyed) return { status: 202 };
    // Throws the fitting refusal if the set or the session ended during the hold.
    if (set.session !== session) this.#owned(call);
    const envelope = this.#messages.envelope(set);
    return envelope ? ok(envelope) : { status: 202 };
  }
}
