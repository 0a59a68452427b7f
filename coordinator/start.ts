import { namesOf } from "../shared/config/release.ts";
import type { KubeAccess } from "../shared/kube/access.ts";
import { Kube } from "../shared/kube/client.ts";
import type { Context } from "../shared/kube/watch.ts";
import type { Status } from "../shared/protocol/status.ts";
import { childController } from "../shared/runtime/abort.ts";
import { messageOf } from "../shared/runtime/errors.ts";
import { type Address, serveHttp } from "../shared/runtime/http.ts";
import type { Logger } from "../shared/runtime/log.ts";
import { persist } from "../shared/runtime/retry.ts";
import { SECOND } from "../shared/runtime/time.ts";
import { type LeaderOptions, lead } from "./lead.ts";
import { Anchors } from "./platform/anchors.ts";
import { elect } from "./platform/election.ts";
import { healthRoutes } from "./report/health.ts";

export interface CoordinatorOptions extends LeaderOptions {
  access: KubeAccess;
  health: Address;
  log: Logger;
}

/** One replica. Aborting the signal ends it as a crash would; `stop` hands leadership over first. */
export async function startCoordinator(
  options: CoordinatorOptions,
  signal: AbortSignal,
): Promise<{ stop(): Promise<void> }> {
  const { release, identity, access, log, metrics } = options;
  const names = namesOf(release);

  /** A client whose calls all end when the signal aborts. */
  function connect(until: AbortSignal): Context {
    const kube = new Kube(access, until, { onCall: (method, code) => metrics.countKubeCall(method, code) });
    return { kube, log, signal: until };
  }

  let term: { signal: AbortSignal; status(): Status } | undefined;
  let ready = false;
  const status = () => (term && !term.signal.aborted ? term.status() : undefined);
  await serveHttp(healthRoutes({ isReady: () => ready, status, metrics }), options.health, signal);

  const context = connect(signal);
  const anchors = new Anchors(names.anchor);
  const namespaces = new Set([release.namespace, release.jobNamespace]);
  await Promise.all([...namespaces].map((namespace) => anchors.follow(context, namespace)));

  async function tryToLead(termSignal: AbortSignal): Promise<void> {
    const attempt = childController(termSignal);
    try {
      term = { signal: attempt.signal, status: await lead(connect(attempt.signal), anchors, options) };
    } catch (error) {
      attempt.abort();
      throw error;
    }
  }

  function beginTerm(termSignal: AbortSignal): void {
    const onError = (error: Error) => log.warn(`cannot begin to lead, and will try again: ${messageOf(error)}`);
    persist(() => tryToLead(termSignal), { signal: termSignal, maxDelay: 5 * SECOND, onError }).catch(() => {});
  }

  const election = await elect({
    ...context,
    anchors,
    namespace: release.namespace,
    name: names.lease,
    identity,
    lead: beginTerm,
  });
  ready = true;
  return { stop: () => election.resign() };
}
