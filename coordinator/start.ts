import { Hono } from "hono";
import { messageOf } from "../shared/runtime/errors.ts";
import { type Address, serveHttp } from "../shared/runtime/http.ts";
import type { KubeAccess } from "../shared/kube/access.ts";
import { Kube } from "../shared/kube/client.ts";
import type { Logger } from "../shared/runtime/log.ts";
import { namesOf, type Release } from "../shared/config/release.ts";
import { persist } from "../shared/runtime/retry.ts";
import { childController } from "../shared/runtime/abort.ts";
import { type Clock, SECOND } from "../shared/runtime/time.ts";
import { elect } from "./platform/election.ts";
import { type Leadership, lead } from "./lead.ts";
import type { Metrics } from "./report/metrics.ts";
import type { Status } from "../shared/protocol/status.ts";
import { anchorOwner } from "./term.ts";

export interface CoordinatorOptions extends Leadership {
  release: Release;
  identity: string;
  access: KubeAccess;
  health: Address;
  log: Logger;
  clock: Clock;
  metrics: Metrics;
}

/** One replica. Aborting the signal ends it as a crash would; `stop` hands leadership over first. */
export async function startCoordinator(
  options: CoordinatorOptions,
  signal: AbortSignal,
): Promise<{ stop(): Promise<void> }> {
  const { release, identity, access, log, clock, metrics } = options;
  const names = namesOf(release);
  const connect = (scope: AbortSignal) => ({
    kube: new Kube(access, scope, { onCall: (method, code) => metrics.countKubeCall(method, code) }),
    log,
    signal: scope,
  });
  const context = connect(signal);
  let leading: { signal: AbortSignal; status(): Status } | undefined;
  const status = () => (leading?.signal.aborted === false ? leading.status() : undefined);
  let ready = false;

  // Neither probe depends on GitHub: a restart would cure nothing there, and status says what is wrong.
  const health = new Hono()
    .get("/livez", (c) => c.text("ok"))
    .get("/readyz", (c) => (ready ? c.text("ok") : c.text("the API server has not answered yet", 503)))
    .get("/healthz", (c) => {
      const pools = status()?.pools.map(({ name, github: { healthy, pollAgeSeconds } }) => ({
        name,
        healthy,
        pollAgeSeconds,
      }));
      return c.json({ leader: pools !== undefined, pools });
    })
    .get("/metrics", async (c) =>
      c.text(await metrics.render(status()), 200, { "content-type": "text/plain; version=0.0.4" }),
    );
  await serveHttp(health, options.health, signal);

  const retry = (what: string, scope: AbortSignal) => ({
    signal: scope,
    maxDelay: 5 * SECOND,
    onError: (error: Error) => log.warn(`cannot ${what}, and will try again: ${messageOf(error)}`),
  });
  const findOwners = async () => ({
    own: await anchorOwner(context, release.namespace, names.anchor),
    jobs: await anchorOwner(context, release.jobNamespace, names.anchor),
  });
  const { own } = await persist(findOwners, retry("read the release's anchors", signal));

  async function tryToLead(termSignal: AbortSignal): Promise<void> {
    const scope = childController(termSignal);
    try {
      const base = { ...connect(scope.signal), release, names, identity, clock, metrics, owners: await findOwners() };
      leading = { signal: scope.signal, status: await lead(base, options) };
    } catch (error) {
      scope.abort();
      throw error;
    }
  }

  const election = await elect(context, {
    namespace: release.namespace,
    name: names.lease,
    identity,
    owners: own,
    lead: (termSignal) => void persist(() => tryToLead(termSignal), retry("begin to lead", termSignal)).catch(() => {}),
  });
  ready = true;
  return { stop: () => election.resign() };
}
