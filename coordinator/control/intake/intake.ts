import type { Pool } from "../../../shared/config/schema.ts";
import type { Connections } from "../../../shared/github/connections.ts";
import type { JobMessage, Statistics } from "../../../shared/github/wire.ts";
import { childController } from "../../../shared/runtime/abort.ts";
import type { Clock } from "../../../shared/runtime/time.ts";
import type { Berth } from "../../model/berth.ts";
import type { BerthEvent } from "../../model/berth-transition.ts";
import { jobRef } from "../../model/job.ts";
import type { PoolState } from "../../model/pool/pool.ts";
import type { BerthStore } from "../../state/berths.ts";
import type { PoolStore } from "../../state/pools.ts";
import { type Problems, poolSubject } from "../../state/problems.ts";
import { Listener } from "./listener.ts";
import { openScaleSet, type ScaleSetParts } from "./scale-set.ts";

interface Parts extends ScaleSetParts {
  clock: Clock;
  signal: AbortSignal;
  connections: Pick<Connections, "to">;
  pools: Pick<PoolStore, "get" | "all" | "apply">;
  berths: Pick<BerthStore, "get" | "apply">;
  problems: Pick<Problems, "raise" | "clear" | "clearPool">;
  history: { noteMessage(poolKey: string, message: JobMessage, berth: Berth | undefined): void };
  reruns: { noteMessage(message: JobMessage): void };
  wake: () => void;
}

interface Listening {
  listener: Listener;
  controller: AbortController;
  /** The settings that the listener has been told of. */
  config: Pool;
}

/** The settings whose change needs a new session. */
const sessionSettings = ({ labels, adopt, github, proxy, githubServerTLS }: Pool) =>
  JSON.stringify([labels, adopt, github, proxy, githubServerTLS]);

function berthEventOf(message: JobMessage): BerthEvent | undefined {
  const { messageType, result } = message;
  if (messageType === "JobStarted") return { type: "job-started", ref: jobRef(message) };
  if (messageType === "JobCompleted") return { type: "job-completed", ref: jobRef(message), result };
  return undefined;
}

/** Keeps one listener for each pool, and passes what GitHub says to the stores. */
export class Intake {
  readonly #parts: Parts;
  readonly #listening = new Map<string, Listening>();
  readonly #stopping = new Set<string>();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** Starts, updates and stops listeners to match the pools. */
  pass(): void {
    const { pools } = this.#parts;
    for (const [key, listening] of this.#listening) {
      if (!pools.get(key)) this.#stop(key, listening);
    }
    for (const pool of pools.all()) {
      const listening = this.#listening.get(pool.key);
      if (listening) this.#update(listening, pool.config);
      else this.#start(pool);
    }
  }

  /** A removed pool's listener may still be opening a session, so its scale set is deleted only once this is false. */
  isListening(poolKey: string): boolean {
    return this.#listening.has(poolKey) || this.#stopping.has(poolKey);
  }

  /** For when a Secret or a ConfigMap that some pool names has changed. */
  retryNow(): void {
    for (const { listener } of this.#listening.values()) listener.retryNow();
  }

  reopen(poolKey: string): void {
    this.#listening.get(poolKey)?.listener.reopen();
  }

  #start(pool: PoolState): void {
    const { log, clock, signal, problems, connections, pools } = this.#parts;
    const { key } = pool;
    const config = () => (pools.get(key) ?? pool).config;
    const controller = childController(signal);
    const listener = new Listener({
      log,
      clock,
      problems,
      signal: controller.signal,
      subject: poolSubject("GitHub", pool),
      connect: () => connections.to(config()),
      open: (github) => openScaleSet(this.#parts, github, config()),
      capacity: () => pools.get(key)?.session.capacity ?? 0,
      onAnswer: () => pools.apply(key, { type: "poll-answered" }),
      onNews: (statistics, messages) => this.#takeNews(key, statistics, messages),
    });
    this.#listening.set(key, { listener, controller, config: pool.config });
  }

  #update(listening: Listening, config: Pool): void {
    const { listener, config: earlier } = listening;
    listener.endStalePoll();
    if (config === earlier) return;
    listening.config = config;
    if (sessionSettings(config) === sessionSettings(earlier)) listener.retryNow();
    else listener.reopen();
  }

  #stop(key: string, { listener, controller }: Listening): void {
    this.#listening.delete(key);
    this.#stopping.add(key);
    controller.abort();
    void listener.stopped.finally(() => {
      this.#parts.problems.clearPool(key);
      this.#stopping.delete(key);
    });
  }

  #takeNews(poolKey: string, statistics: Statistics | undefined, messages: JobMessage[]): void {
    const { pools, history, reruns, wake } = this.#parts;
    if (statistics) pools.apply(poolKey, { type: "statistics-received", statistics, messages });
    for (const message of messages) {
      history.noteMessage(poolKey, message, this.#applyToBerth(poolKey, message));
      reruns.noteMessage(message);
    }
    wake();
  }

  /** Returns the berth, unless the message is about none of this pool's or has come before. */
  #applyToBerth(poolKey: string, message: JobMessage): Berth | undefined {
    const { berths } = this.#parts;
    const before = berths.get(message.runnerName);
    const event = berthEventOf(message);
    if (before?.poolKey !== poolKey || !event) return undefined;
    const after = berths.apply(before.id, event);
    return after === before ? undefined : after;
  }
}
