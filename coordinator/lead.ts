import type { Address } from "../shared/runtime/http.ts";
import { serveHttp } from "../shared/runtime/http.ts";
import { type KeyPair, type LinkServer, serveLinks } from "../shared/link/server.ts";
import { sparingly, startLoop } from "../shared/runtime/loop.ts";
import { SECOND } from "../shared/runtime/time.ts";
import type { Berth } from "./model/berth.ts";
import { Book } from "./state/berths.ts";
import { Keeper } from "./control/finish/finisher.ts";
import type { Outcome } from "./decide/outcome.ts";
import { Registrar } from "./control/register/registrar.ts";
import { agentHost } from "./control/inputs/agents.ts";
import { Fleet } from "./state/nodes.ts";
import { watchReferences } from "./platform/references.ts";
import { followConfig } from "./control/inputs/values.ts";
import { Connections } from "../shared/github/connections.ts";
import type { JobMessage } from "../shared/github/wire.ts";
import { Ledger } from "./state/ledger.ts";
import { Events } from "./report/events.ts";
import { History } from "./report/history.ts";
import { Problems } from "./state/problems.ts";
import { keepCertificates } from "./platform/certificate-rotation.ts";
import { programPublisher } from "./platform/programs.ts";
import { Pools } from "./state/pools.ts";
import type { PoolRuntime } from "./control/intake/intake.ts";
import { Chores } from "./control/finish/sweeper.ts";
import { Reconciler } from "./control/reconciler.ts";
import { Reruns } from "./control/finish/reruns.ts";
import { ScoutKeeper } from "./control/room/scouts.ts";
import { gatherStatus } from "./report/status.ts";
import { statusRoutes } from "./report/routes.ts";
import type { Status } from "../shared/protocol/status.ts";
import type { Term } from "./term.ts";

export interface Leadership {
  programs: Record<string, string>;
  listen: { link: Address; status: Address };
}

/** Wires one term of leadership. All state is rebuilt from the pods, the ledger and GitHub before anything is decided. */
export async function lead(
  base: Omit<Term, "problems" | "wake">,
  { programs, listen }: Leadership,
): Promise<() => Status> {
  const { log, signal, clock, release, metrics } = base;
  let wake = () => {};
  const { apiVersion, kind, name, uid } = base.owners.own[0] ?? {};
  const events = new Events(base, { apiVersion, kind, name, uid, namespace: release.namespace });
  const term: Term = { ...base, problems: new Problems(log, clock, events), wake: () => wake() };
  const [fleet, book, history] = [new Fleet(term), new Book(term), new History(term, events)];

  let certificate: KeyPair | undefined;
  let listener: LinkServer | undefined;
  const onCertificate = (pair: KeyPair) => {
    certificate = pair;
    listener?.useCertificate(pair);
  };
  const listed = Promise.all([fleet.watch(), book.watch()]);
  const [ledger] = await Promise.all([Ledger.open(term), keepCertificates(term, onCertificate)]);

  const references = watchReferences(term, release.namespace, () => pools.nudge());
  const connections = new Connections(references, {
    clock,
    signal,
    onCall: (call, outcome) => metrics.countGitHubCall(call, outcome),
  });
  const publishPrograms = programPublisher(term, programs);
  const pools: Pools = new Pools({ term, ledger, connections, references, publishPrograms, onMessages });
  const reruns = new Reruns(term, ledger, pools);
  const registrar = new Registrar(term, book, pools, ledger, connections);
  const world = { fleet, book, pools };
  const reconciler = new Reconciler(
    term,
    world,
    new Keeper(term, book, registrar, onOutcome),
    new ScoutKeeper(term, book),
  );
  const chores = new Chores(term, world, reconciler, ledger, connections);

  function onMessages({ key }: PoolRuntime, messages: JobMessage[]): void {
    for (const message of messages) {
      history.noteMessage(key, message, book.noteMessage(key, message));
      reruns.noteMessage(message);
    }
  }

  function onOutcome(berth: Berth, outcome: Outcome): void {
    const pool = pools.active.get(berth.set);
    if (outcome.kind === "refused" && book.mayHaveLostToScout(berth)) return fleet.pause(berth.node);
    history.noteOutcome(berth, outcome);
    if (outcome.kind === "lost") reruns.noteLoss(berth);
    if (pool?.shape?.revision !== berth.revision) return;
    if (outcome.kind === "done") pool.proven(berth.madeAt, berth.node);
    if (outcome.kind === "refused") pool.refusedBy(berth.node, clock(), berth.madeAt);
    if (outcome.kind === "failed-to-start") pool.failed(clock(), berth.madeAt, outcome.message, berth.node);
  }

  // Agents connect while a large cluster is still being listed. No pool runs yet, so nothing is registered.
  listener = await serveLinks(listen.link, agentHost(term, fleet, book, registrar), signal);
  if (certificate) listener.useCertificate(certificate);
  await listed;
  for (const [node, { advert }] of fleet.agents) book.noteStages(node, advert.berths);

  await followConfig(term, ledger, (values) => {
    pools.values = values;
    log.level = values.logLevel;
    wake();
  });
  wake = startLoop(() => metrics.timePass(() => reconciler.pass()), SECOND / 4, log, signal);
  wake();
  startLoop(() => chores.pass(), SECOND, log, signal);
  startLoop(() => reruns.pass(), SECOND, log, signal);

  const status = sparingly(() => gatherStatus({ ...world, term, ledger, reconciler, chores, history }));
  await serveHttp(statusRoutes(status), listen.status, signal);
  return status;
}
