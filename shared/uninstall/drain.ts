import type { V1ConfigMap, V1Pod, V1Secret } from "@kubernetes/client-node";
import { namesOf, type Release } from "../config/release.ts";
import type { Connection } from "../github/connection.ts";
import { Connections } from "../github/connections.ts";
import { removeRunner } from "../github/runners.ts";
import { tolerate } from "../kube/client.ts";
import { paths } from "../kube/paths.ts";
import type { Context } from "../kube/watch.ts";
import { LABEL, PAUSE_ROLES } from "../pods/labels.ts";
import { ANCHORED, type PodView, viewOf } from "../pods/pod-view.ts";
import { LEDGER_KEY, type ScaleSetRecord, scaleSetsIn } from "../protocol/ledger.ts";
import { childController } from "../runtime/abort.ts";
import { messageOf } from "../runtime/errors.ts";
import { persist } from "../runtime/retry.ts";
import { pause, SECOND } from "../runtime/time.ts";
import { removeScaleSet } from "./scale-set.ts";

/** The time limit of each step. With the wait for jobs, they bound the whole drain. */
const STEP_BUDGET = { mark: 15 * SECOND, stop: 20 * SECOND, github: 20 * SECOND, pods: 10 * SECOND };
/** Long enough for a supervisor to stop its runner properly, so that GitHub fails the job at once. */
const STOP_GRACE_SECONDS = 12;

type Client = Pick<Context, "kube" | "signal">;

interface Drain extends Client {
  release: Release;
  say: (line: string) => void;
}

export async function setDraining({ kube }: Client, release: Release, draining: boolean): Promise<void> {
  const data = { [LEDGER_KEY.drain]: draining ? "true" : null };
  await kube.patch(paths.configMaps(release.namespace, namesOf(release).ledger), { data }).catch(tolerate(404));
}

/**
 * Stops intake, waits for running jobs, ends the rest, and deletes our scale sets. It needs neither coordinator nor
 * agents, each step has a time limit, and it returns what it could not remove.
 */
export async function drain(
  client: Client,
  release: Release,
  waitMs: number,
  say: (line: string) => void,
): Promise<string[]> {
  const context = { kube: client.kube, signal: client.signal, release, say };
  const failure = await tryFor(context, STEP_BUDGET.mark, () => setDraining(client, release, true));
  if (failure) return [`nothing was drained, as the API server failed: ${failure}`];

  const deadline = performance.now() + waitMs;
  await tryFor(context, Math.min(waitMs, STEP_BUDGET.github), (signal) => unregisterIdleRunners(context, signal));
  await waitForJobs(context, Math.max(SECOND, deadline - performance.now()));
  const podsLeft = await removePods(context);
  const scaleSetsLeft = await removeScaleSets(context);
  return [...podsLeft, ...scaleSetsLeft];
}

/** Repeats `work` until it succeeds. If the time runs out first, resolves with the last error's message. */
async function tryFor(
  client: Client,
  budgetMs: number,
  work: (signal: AbortSignal) => Promise<unknown>,
): Promise<string | undefined> {
  const controller = childController(client.signal);
  const { signal } = controller;
  let failure: string | undefined = "no answer in time";
  const onError = (error: Error) => {
    failure = messageOf(error);
  };
  const trying = persist(() => work(signal), { signal, maxDelay: SECOND, onError }).then(() => {
    failure = undefined;
  });
  await Promise.race([trying.catch(() => {}), pause(budgetMs, signal)]);
  controller.abort();
  return failure;
}

async function listPods({ kube, release }: Drain): Promise<PodView[]> {
  const { anchor } = namesOf(release);
  const pods = await kube.list<V1Pod>(paths.pods(release.jobNamespace), { labelSelector: ANCHORED });
  return pods.filter(({ metadata }) => metadata?.ownerReferences?.[0]?.name === anchor).map(viewOf);
}

async function readScaleSets({ kube, release }: Drain): Promise<Record<string, ScaleSetRecord>> {
  const path = paths.configMaps(release.namespace, namesOf(release).ledger);
  return scaleSetsIn(await kube.get<V1ConfigMap>(path).catch(tolerate(404)));
}

function connect({ kube, release }: Drain, record: ScaleSetRecord, signal: AbortSignal): Promise<Connection> {
  const references = {
    secret: (name: string) => kube.get<V1Secret>(paths.secrets(release.namespace, name)).catch(tolerate(404)),
    configMap: (name: string) => kube.get<V1ConfigMap>(paths.configMaps(release.namespace, name)).catch(tolerate(404)),
  };
  return new Connections(references, { clock: Date.now, signal, onCall() {} }).to(record);
}

/**
 * GitHub refuses to remove a runner that has just taken a job. This then throws, until that runner's pod is marked
 * busy.
 */
async function unregisterIdleRunners(context: Drain, signal: AbortSignal): Promise<void> {
  const pods = await listPods(context);
  for (const [poolKey, record] of Object.entries(await readScaleSets(context))) {
    const scaleSetId = record.id;
    const idle = pods.filter((pod) => pod.poolKey === poolKey && pod.role === "runner" && !pod.protected && !pod.exit);
    if (scaleSetId === undefined || idle.length === 0) continue;
    const github = await connect(context, record, signal);
    const answers = await Promise.all(idle.map(({ name }) => removeRunner(github, { scaleSetId, name })));
    if (answers.includes("busy")) throw new Error("a runner has just taken a job");
  }
}

async function waitForJobs(context: Drain, waitMs: number): Promise<void> {
  let running = 0;
  const noun = () => (running === 1 ? "job" : "jobs");
  await tryFor(context, waitMs, async () => {
    const pods = await listPods(context);
    const before = running;
    running = pods.filter((pod) => pod.protected && !pod.exit).length;
    if (running === 0) return;
    if (running !== before) context.say(`waiting for ${running} running ${noun()}`);
    throw new Error(`${running} still running`);
  });
  if (running > 0) context.say(`stopping ${running} ${noun()} that outlasted the wait`);
}

/** Deletes all pods, with a grace period first and then without. Returns what is left. */
async function removePods(context: Drain): Promise<string[]> {
  const { kube, release } = context;
  const path = paths.pods(release.jobNamespace);
  async function removeAll(graceSeconds: number): Promise<void> {
    const pods = await listPods(context);
    await kube.remove(`${path}?labelSelector=${LABEL.role} in (${PAUSE_ROLES.join()})`, 0);
    await kube.remove(`${path}?labelSelector=${LABEL.berth}`, graceSeconds);
    if (pods.length > 0) throw new Error(`${pods.length} pods remain`);
  }
  let failure = await tryFor(context, STEP_BUDGET.stop, () => removeAll(STOP_GRACE_SECONDS));
  if (failure) failure = await tryFor(context, STEP_BUDGET.pods, () => removeAll(0));
  return failure ? [`pods in ${release.jobNamespace}: ${failure}`] : [];
}

/** Returns what is left. */
async function removeScaleSets(context: Drain): Promise<string[]> {
  let ours: ScaleSetRecord[] = [];
  const unread = await tryFor(context, STEP_BUDGET.pods, async () => {
    ours = Object.values(await readScaleSets(context)).filter(({ foreign }) => !foreign);
  });
  if (unread) return [`the scale sets, as the ledger cannot be read: ${unread}`];

  async function remove(record: ScaleSetRecord): Promise<string[]> {
    const failure = await tryFor(context, STEP_BUDGET.github, async (signal) => {
      await removeScaleSet(await connect(context, record, signal), record);
    });
    const what = `the scale set ${record.name} at ${record.github.url}, which GitHub deletes by itself after 7 days`;
    return failure ? [`${what}: ${failure}`] : [];
  }
  return (await Promise.all(ours.map(remove))).flat();
}
