import { namesOf, type Release } from "../shared/config/release.ts";
import { Connections } from "../shared/github/connections.ts";
import type { Context } from "../shared/kube/watch.ts";
import { type KeyPair, type LinkServer, serveLinks } from "../shared/link/server.ts";
import type { Status } from "../shared/protocol/status.ts";
import { type Address, serveHttp } from "../shared/runtime/http.ts";
import { sparingly, startLoop } from "../shared/runtime/loop.ts";
import { type Clock, SECOND } from "../shared/runtime/time.ts";
import { Diagnostics } from "./control/diagnostics.ts";
import { Finisher } from "./control/finish/finisher.ts";
import { Reruns } from "./control/finish/reruns.ts";
import { Sweeper } from "./control/finish/sweeper.ts";
import { agentHost } from "./control/inputs/agents.ts";
import { followValues } from "./control/inputs/values.ts";
import { watchNodes, watchPods } from "./control/inputs/watches.ts";
import { Intake } from "./control/intake/intake.ts";
import { Launcher } from "./control/launch/launcher.ts";
import { Preflight } from "./control/launch/preflight.ts";
import { Reconciler } from "./control/reconciler.ts";
import { Registrar } from "./control/register/registrar.ts";
import { Clearer } from "./control/room/clearer.ts";
import { Scouts } from "./control/room/scouts.ts";
import type { Anchors } from "./platform/anchors.ts";
import { rotateCertificates } from "./platform/certificate-rotation.ts";
import { ProgramConfigMaps } from "./platform/programs.ts";
import { watchReferences } from "./platform/references.ts";
import { Events } from "./report/events.ts";
import { History } from "./report/history.ts";
import type { Metrics } from "./report/metrics.ts";
import { statusRoutes } from "./report/routes.ts";
import { gatherStatus } from "./report/status.ts";
import { BerthStore } from "./state/berths.ts";
import { Ledger } from "./state/ledger.ts";
import { NodeStore } from "./state/nodes.ts";
import { PausePodStore } from "./state/pause-pods.ts";
import { PoolStore } from "./state/pools.ts";
import { Problems } from "./state/problems.ts";

export interface LeaderOptions {
  release: Release;
  /** This replica's pod name. */
  identity: string;
  clock: Clock;
  metrics: Metrics;
  /** The bundles that run inside runner pods, by file name. */
  programs: Record<string, string>;
  listen: { link: Address; status: Address };
}

/**
 * Wires one term of leadership, and resolves with a function that gives its status. All state is rebuilt from the pods,
 * the ledger and GitHub before anything is decided. The context's signal aborts when the term ends, which ends every
 * call. Each part declares in its own `Parts` which of the things here it calls.
 */
export async function lead(context: Context, anchors: Anchors, options: LeaderOptions): Promise<() => Status> {
  const { kube, log, signal } = context;
  const { release, identity, clock, metrics, listen } = options;
  const { namespace, jobNamespace } = release;
  const names = namesOf(release);
  let wakeReconciler = () => {};
  const basics = { ...context, clock, release, anchors, wake: () => wakeReconciler() };

  const events = new Events({ kube, log, namespace, anchors });
  const history = new History({ log, clock, events, metrics });
  const problems = new Problems({ log, clock, events });
  const berths = new BerthStore(clock);
  const nodes = new NodeStore(clock);
  const pausePods = new PausePodStore(clock);
  const pools = new PoolStore(clock, problems);
  const listed = Promise.all([
    watchNodes({ ...basics, nodes }),
    watchPods({ ...basics, anchorName: names.anchor, berths, pausePods }, jobNamespace),
  ]);

  let certificate: KeyPair | undefined;
  let linkServer: LinkServer | undefined;
  function onCertificate(pair: KeyPair): void {
    certificate = pair;
    linkServer?.useCertificate(pair);
  }
  const [ledger] = await Promise.all([
    Ledger.open({ ...basics, namespace, name: names.ledger }),
    rotateCertificates({ ...basics, onCertificate }),
  ]);
  const stores = { berths, nodes, pausePods, pools, ledger, problems };

  const references = watchReferences(context, namespace, () => {
    intake.retryNow();
    preflight.referenceChanged();
  });
  const onCall = (call: string, result: string) => metrics.countGitHubCall(call, result);
  const connections = new Connections(references, { clock, signal, onCall });
  const programs = new ProgramConfigMaps({
    kube,
    anchors,
    releaseName: release.name,
    namespace: jobNamespace,
    files: options.programs,
  });
  const common = { ...basics, ...stores };

  const reruns = new Reruns({ ...common, connections, metrics });
  const intake = new Intake({ ...common, identity, connections, history, reruns });
  const preflight = new Preflight({ ...common, references, programs });
  const scouts = new Scouts({ ...common, namespace: jobNamespace });
  const priorityClasses = { fence: names.berthClass, usher: names.usherClass };
  const clearer = new Clearer({ ...common, namespace: jobNamespace, priorityClasses, scouts });
  const launcher = new Launcher({ ...common, scouts, metrics });
  const registrar = new Registrar({ ...common, connections, intake });
  const finisher = new Finisher({ ...common, registrar, history, reruns });
  const sweeper = new Sweeper({ ...common, connections, programs, intake });
  const diagnostics = new Diagnostics({ ...common, namespace });
  anchors.subscribe(() => preflight.anchorChanged(), signal);

  // Agents connect while a large cluster is still being listed. No pool runs yet, so nothing is registered.
  linkServer = await serveLinks(listen.link, agentHost({ ...common, registrar }), signal);
  if (certificate) linkServer.useCertificate(certificate);
  await listed;
  for (const [node, { advert }] of nodes.agents) berths.applyStages(node, advert.berths);

  const values = await followValues(common);
  const reconciler = new Reconciler({
    ...common,
    values,
    intake,
    preflight,
    launcher,
    registrar,
    finisher,
    clearer,
    scouts,
  });
  wakeReconciler = startLoop(() => metrics.timePass(() => reconciler.pass()), SECOND / 4, log, signal);
  wakeReconciler();
  startLoop(() => sweeper.pass(reconciler.lastPass.index), SECOND, log, signal);
  startLoop(() => diagnostics.pass(reconciler.lastPass.index), SECOND, log, signal);
  startLoop(() => void reruns.pass(), SECOND, log, signal);

  const status = sparingly(() =>
    gatherStatus({
      ...stores,
      history,
      now: clock(),
      leader: identity,
      pass: reconciler.lastPass,
      slowStarts: diagnostics.slowStarts,
    }),
  );
  await serveHttp(statusRoutes(status), listen.status, signal);
  return status;
}
