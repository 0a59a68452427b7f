import type { Pool, Values } from "../../../shared/config/schema.ts";
import { messageOf, Refusal } from "../../../shared/runtime/errors.ts";
import { childController } from "../../../shared/runtime/abort.ts";
import { MINUTE, SECOND } from "../../../shared/runtime/time.ts";
import type { Connection } from "../../../shared/github/connection.ts";
import { type Connections, githubCa, type References } from "../../../shared/github/connections.ts";
import type { JobMessage, Statistics } from "../../../shared/github/wire.ts";
import type { Ledger } from "../../state/ledger.ts";
import type { Publisher } from "../../platform/programs.ts";
import type { Term } from "../../term.ts";
import { Backoff } from "../../model/backoff.ts";
import { Listener } from "./listener.ts";
import { preflight, type Shape } from "../launch/dry-run.ts";
import { claimScaleSet } from "./scale-set.ts";
import { type Warmth, warmthAt } from "../../model/pool/warmth.ts";

export interface PoolServices {
  term: Term;
  ledger: Ledger;
  connections: Connections;
  references: References;
  publishPrograms: Publisher;
  onMessages(pool: PoolRuntime, messages: JobMessage[]): void;
}

const RECHECK = { sound: 5 * MINUTE, refused: 5 * SECOND };

/** What the leader knows of one configured pool. */
export class PoolRuntime {
  readonly key: string;
  config: Pool;
  /** Unset until the present configuration has passed its preflight. */
  shape: Shape | undefined;
  statistics: Statistics | undefined;
  /** What the next poll tells GitHub. */
  capacity = 0;
  /** Set while the pool's berths fail to start. */
  backoff: Backoff | undefined;
  readonly nodeBackoffs = new Map<string, Backoff>();
  /** Where its last pod started quickly, so the image is there. */
  readonly quickNodes = new Set<string>();
  readonly listener: Listener;
  isChecking = false;
  readonly #services: PoolServices;
  readonly #scope: AbortController;
  #values: Values;
  #checkAt = 0;
  #warmth: { minute: number; value: Warmth } | undefined;

  constructor(services: PoolServices, key: string, config: Pool, values: Values) {
    const { term, ledger } = services;
    this.key = key;
    this.config = config;
    this.#values = values;
    this.#services = services;
    this.#scope = childController(term.signal);
    this.listener = new Listener(
      term,
      {
        pool: config.name,
        set: key,
        github: () => this.github(),
        open: (github) => claimScaleSet(term, ledger, github, this.config),
        capacity: () => this.capacity,
        onNews: (statistics, messages) => this.#onNews(statistics, messages),
      },
      this.#scope.signal,
    );
  }

  github(): Promise<Connection> {
    return this.#services.connections.to(this.config);
  }

  warmth(now: number): Warmth {
    const minute = Math.floor(now / MINUTE);
    if (this.#warmth?.minute !== minute) this.#warmth = { minute, value: warmthAt(this.config, now) };
    return this.#warmth.value;
  }

  reconfigure(config: Pool, values: Values): void {
    const atGitHub = ({ labels, adopt, github, proxy, githubServerTLS }: Pool) =>
      JSON.stringify([labels, adopt, github, proxy, githubServerTLS]);
    const reopen = atGitHub(config) !== atGitHub(this.config);
    this.config = config;
    this.#values = values;
    this.#warmth = undefined;
    this.recheck();
    this.listener.nudge(reopen);
  }

  /** Asks for a new preflight. */
  recheck(): void {
    this.#checkAt = 0;
  }

  tick(now: number): void {
    this.listener.check();
    if (this.isChecking || now < this.#checkAt) return;
    this.isChecking = true;
    this.#checkAt = now + RECHECK.sound;
    void this.#check().finally(() => {
      this.isChecking = false;
      this.#services.term.wake();
    });
  }

  /** A berth that was made at `madeAt` has worked, on `node`. */
  proven(madeAt: number, node: string): void {
    if (this.nodeBackoffs.get(node)?.isDisprovedBy(madeAt)) this.nodeBackoffs.delete(node);
    if (this.backoff?.isDisprovedBy(madeAt)) this.#forgive();
  }

  /** A berth did not start. The node is avoided for longer than the pool pauses, in case the fault is the node's. */
  failed(now: number, madeAt: number, message: string, node?: string): void {
    this.backoff ??= new Backoff();
    this.backoff.fail(now, madeAt, SECOND / 2);
    this.quickNodes.clear();
    if (node) this.refusedBy(node, now, madeAt, SECOND);
    this.#services.term.problems.raise({ topic: "Start", pool: this.config.name, set: this.key }, message);
    this.#checkAt = Math.min(this.#checkAt, now + RECHECK.refused);
  }

  refusedBy(node: string, now: number, madeAt: number, firstMs = 100): void {
    const backoff = this.nodeBackoffs.get(node) ?? new Backoff();
    backoff.fail(now, madeAt, firstMs);
    this.nodeBackoffs.set(node, backoff);
  }

  async stop(): Promise<void> {
    this.#scope.abort();
    await this.listener.stopped;
    this.#services.term.problems.clearSet(this.key);
  }

  #forgive(): void {
    this.backoff = undefined;
    this.#services.term.problems.clear({ topic: "Start", set: this.key });
  }

  #onNews(statistics: Statistics | undefined, messages: JobMessage[]): void {
    // Statistics have been seen at zero beside fresh assignments.
    const fresh = new Set<string>();
    for (const { messageType, jobId } of messages) {
      if (messageType === "JobAssigned") fresh.add(jobId);
      if (messageType === "JobCompleted") fresh.delete(jobId);
    }
    if (statistics)
      this.statistics = { ...statistics, totalAssignedJobs: Math.max(statistics.totalAssignedJobs, fresh.size) };
    this.#services.onMessages(this, messages);
    this.#services.term.wake();
  }

  async #check(): Promise<void> {
    const { term, references, publishPrograms } = this.#services;
    const subject = { topic: "Pods", pool: this.config.name, set: this.key } as const;
    try {
      const programs = await publishPrograms(await githubCa(references, this.config));
      const shape = await preflight(term, this.config, this.key, this.#values, programs);
      if (shape.revision !== this.shape?.revision) {
        this.#forgive();
        this.nodeBackoffs.clear();
        this.quickNodes.clear();
      }
      for (const note of shape.notes)
        if (!this.shape?.notes.includes(note)) term.log.warn({ pool: subject.pool }, note);
      this.shape = shape;
      term.problems.clear(subject);
    } catch (error) {
      this.#checkAt = Math.min(this.#checkAt, term.clock() + RECHECK.refused);
      if (error instanceof Refusal) this.shape = undefined;
      if (!this.shape && !this.#scope.signal.aborted) term.problems.raise(subject, messageOf(error));
    }
  }
}
