import type { V1Lease, V1OwnerReference } from "@kubernetes/client-node";
import { messageOf } from "../../shared/runtime/errors.ts";
import { hasStatus } from "../../shared/kube/client.ts";
import { paths } from "../../shared/kube/paths.ts";
import { type Context, watchOne } from "../../shared/kube/watch.ts";
import { startLoop } from "../../shared/runtime/loop.ts";
import { childController } from "../../shared/runtime/abort.ts";
import { SECOND } from "../../shared/runtime/time.ts";

const DURATION = 15 * SECOND;
/** A leader that cannot renew stops well before another may begin. */
const RENEW_DEADLINE = 10 * SECOND;
const RENEW_PERIOD = 3 * SECOND;

export interface Candidacy {
  namespace: string;
  name: string;
  /** The pod's name. A restarted container may take its own lease at once, since its predecessor is dead. */
  identity: string;
  owners: V1OwnerReference[];
  /** Called for each term. The signal aborts when the term ends. */
  lead(signal: AbortSignal): void;
}

/** Leader election on a Lease. Expiry is judged on our own monotonic clock, never by the times in the object. */
export async function elect(context: Context, candidacy: Candidacy): Promise<{ resign(): Promise<void> }> {
  const { kube, log } = context;
  const { namespace, name, identity } = candidacy;
  const running = childController(context.signal);
  let lease: V1Lease | undefined;
  let changedAt = performance.now();
  let renewedAt = Number.NEGATIVE_INFINITY;
  let term: AbortController | undefined;
  let deadline: NodeJS.Timeout | undefined;
  let writing: Promise<void> | undefined;
  let wake = () => {};

  function depose(reason: string): void {
    if (term && !term.signal.aborted) log.warn(`no longer leading: ${reason}`);
    clearTimeout(deadline);
    term?.abort();
    term = undefined;
  }

  function write(holderIdentity: string): Promise<V1Lease> {
    const renewTime = new Date().toISOString().replace("Z", "000Z") as unknown as Date;
    const spec = { holderIdentity, leaseDurationSeconds: DURATION / SECOND, renewTime };
    if (lease) return kube.replace(paths.leases(namespace, name), { ...lease, spec });
    return kube.create(paths.leases(namespace), { metadata: { name, ownerReferences: candidacy.owners }, spec });
  }

  function observe(next: V1Lease | undefined): void {
    if (next?.metadata?.resourceVersion !== lease?.metadata?.resourceVersion) changedAt = performance.now();
    lease = next;
    const holder = lease?.spec?.holderIdentity;
    if (holder && holder !== identity) depose(`${holder} holds the lease`);
    wake();
  }

  async function claim(): Promise<void> {
    const sentAt = performance.now();
    try {
      observe(await write(identity));
    } catch (error) {
      // Our copy is stale, and the watch may be the reason.
      if (!hasStatus(error, 404, 409)) throw error;
      return observe(await kube.get<V1Lease>(paths.leases(namespace, name)).catch(() => undefined));
    }
    renewedAt = sentAt;
    const left = sentAt + RENEW_DEADLINE - performance.now();
    if (running.signal.aborted || left <= 0) return;
    clearTimeout(deadline);
    deadline = setTimeout(() => depose("the lease could not be renewed"), left).unref();
    if (term) return;
    term = childController(context.signal);
    log.info("leading");
    candidacy.lead(term.signal);
  }

  let triedAt = Number.NEGATIVE_INFINITY;
  function pass(): void {
    const now = performance.now();
    const holder = lease?.spec?.holderIdentity;
    const open = !holder || holder === identity || now - changedAt > DURATION;
    if (writing || !open || now - triedAt < 400 || (term && now - renewedAt < RENEW_PERIOD)) return;
    triedAt = now;
    writing = claim()
      .catch((error: unknown) => log.debug(`cannot write the lease: ${messageOf(error)}`))
      .finally(() => {
        writing = undefined;
      });
  }

  await watchOne<V1Lease>({ ...context, signal: running.signal }, paths.leases(namespace), name, observe);
  wake = startLoop(pass, SECOND / 2, log, running.signal);
  wake();

  return {
    async resign() {
      running.abort();
      await writing;
      term?.abort();
      depose("shutting down");
      if (lease?.spec?.holderIdentity === identity) await write("").catch(() => {});
    },
  };
}
