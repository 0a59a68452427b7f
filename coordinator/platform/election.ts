import type { V1Lease } from "@kubernetes/client-node";
import { hasStatus, type Kube } from "../../shared/kube/client.ts";
import { paths } from "../../shared/kube/paths.ts";
import { type Context, watchOne } from "../../shared/kube/watch.ts";
import { childController } from "../../shared/runtime/abort.ts";
import { messageOf } from "../../shared/runtime/errors.ts";
import type { Logger } from "../../shared/runtime/log.ts";
import { startLoop } from "../../shared/runtime/loop.ts";
import { SECOND } from "../../shared/runtime/time.ts";
import type { Anchors } from "./anchors.ts";

const DURATION = 15 * SECOND;
/** A leader that cannot renew stops well before another may begin. */
const RENEW_DEADLINE = 10 * SECOND;
const RENEW_PERIOD = 3 * SECOND;
const RETRY_PERIOD = 400;

export interface Candidacy {
  kube: Pick<Kube, "get" | "create" | "replace">;
  log: Logger;
  signal: AbortSignal;
  anchors: Pick<Anchors, "own">;
  /** Of the Lease. */
  namespace: string;
  name: string;
  /** The pod's name. A restarted container may take its own Lease at once, since its predecessor is dead. */
  identity: string;
  /** Called at the start of each term. The signal aborts when the term ends. */
  lead(signal: AbortSignal): void;
}

/** One replica's part in the election. Expiry is judged on our own monotonic clock, never by the times in the Lease. */
export class Candidate {
  readonly #candidacy: Candidacy;
  #lease: V1Lease | undefined;
  /** Outlasts a deletion of the Lease, since its holder goes on leading and creates it again. */
  #holder: string | undefined;
  #changedAt = performance.now();
  #triedAt = Number.NEGATIVE_INFINITY;
  #renewedAt = Number.NEGATIVE_INFINITY;
  /** Set while this replica leads. */
  #term: AbortController | undefined;
  #termDeadline: NodeJS.Timeout | undefined;
  #writing: Promise<void> | undefined;
  #resigned = false;

  constructor(candidacy: Candidacy) {
    this.#candidacy = candidacy;
  }

  /** Takes in a version of the Lease, or its absence. */
  observe(lease: V1Lease | undefined): void {
    if (lease?.metadata?.resourceVersion !== this.#lease?.metadata?.resourceVersion)
      this.#changedAt = performance.now();
    this.#lease = lease;
    if (lease) this.#holder = lease.spec?.holderIdentity;
    const rival = this.#rival();
    if (rival) this.#endTerm(`${rival} holds the lease`);
  }

  /** Acquires or renews the Lease if that is due. Never rejects. */
  async pass(): Promise<void> {
    const now = performance.now();
    if (this.#writing || this.#resigned || now - this.#triedAt < RETRY_PERIOD) return;
    if (this.#rival() && now - this.#changedAt <= DURATION) return;
    if (this.#term && now - this.#renewedAt < RENEW_PERIOD) return;
    this.#triedAt = now;
    this.#writing = this.#acquire().catch((error: unknown) => {
      this.#candidacy.log.debug(`cannot write the lease: ${messageOf(error)}`);
    });
    await this.#writing;
    this.#writing = undefined;
  }

  /** Ends any term and frees the Lease, so that another replica need not wait for it to expire. */
  async resign(): Promise<void> {
    this.#resigned = true;
    await this.#writing;
    this.#endTerm();
    if (this.#lease?.spec?.holderIdentity === this.#candidacy.identity) await this.#write("").catch(() => {});
  }

  #rival(): string | undefined {
    const holder = this.#holder;
    return holder && holder !== this.#candidacy.identity ? holder : undefined;
  }

  async #acquire(): Promise<void> {
    const { kube, log, signal, namespace, name, identity } = this.#candidacy;
    const sentAt = performance.now();
    try {
      this.observe(await this.#write(identity));
    } catch (error) {
      if (!hasStatus(error, 404, 409)) throw error;
      // Our copy of the Lease is stale. A silent watch may be the reason, so it is read directly.
      return this.observe(await kube.get<V1Lease>(paths.leases(namespace, name)).catch(() => undefined));
    }
    this.#renewedAt = sentAt;
    // Rivals may have started their count when the write was sent, however long the answer took.
    const leftMs = sentAt + RENEW_DEADLINE - performance.now();
    if (this.#resigned || signal.aborted || leftMs <= 0) return;
    clearTimeout(this.#termDeadline);
    this.#termDeadline = setTimeout(() => this.#endTerm("the lease could not be renewed"), leftMs).unref();
    if (this.#term) return;
    this.#term = childController(signal);
    log.info("leading");
    this.#candidacy.lead(this.#term.signal);
  }

  #write(holderIdentity: string): Promise<V1Lease> {
    const { kube, anchors, namespace, name } = this.#candidacy;
    // The API server wants microseconds.
    const renewTime = new Date().toISOString().replace("Z", "000Z") as unknown as Date;
    const spec = { holderIdentity, leaseDurationSeconds: DURATION / SECOND, renewTime };
    if (this.#lease) return kube.replace(paths.leases(namespace, name), { ...this.#lease, spec });
    return kube.create(paths.leases(namespace), anchors.own(namespace, { metadata: { name }, spec }));
  }

  /** `reason` is unset when the replica resigns. */
  #endTerm(reason?: string): void {
    if (reason && this.#term?.signal.aborted === false) this.#candidacy.log.warn(`no longer leading: ${reason}`);
    clearTimeout(this.#termDeadline);
    this.#term?.abort();
    this.#term = undefined;
  }
}

/** Takes part in the election until the signal aborts or the replica resigns. */
export async function elect(candidacy: Candidacy & Context): Promise<{ resign(): Promise<void> }> {
  const { kube, log, namespace, name } = candidacy;
  const running = childController(candidacy.signal);
  const candidate = new Candidate(candidacy);
  let wake = () => {};
  await watchOne<V1Lease>({ kube, log, signal: running.signal }, paths.leases(namespace), name, (lease) => {
    candidate.observe(lease);
    wake();
  });
  wake = startLoop(() => void candidate.pass(), SECOND / 2, log, running.signal);
  wake();
  return {
    resign() {
      running.abort();
      return candidate.resign();
    },
  };
}
