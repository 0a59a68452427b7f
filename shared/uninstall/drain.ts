import type { V1ConfigMap, V1Pod, V1Secret } from "@kubernetes/client-node";
import { messageOf } from "../runtime/errors.ts";
import { tolerate } from "../kube/client.ts";
import { paths } from "../kube/paths.ts";
import type { Context } from "../kube/watch.ts";
import { LABEL, PAUSE_ROLES } from "../pods/labels.ts";
import { namesOf, type Release } from "../config/release.ts";
import { persist } from "../runtime/retry.ts";
import { childController } from "../runtime/abort.ts";
import { pause, SECOND } from "../runtime/time.ts";
import { ANCHORED, viewOf } from "../pods/pod-view.ts";
import { Connections } from "../github/connections.ts";
import { removeRunner } from "../github/runners.ts";
import { LEDGER_KEY, type ScaleSetRecord, scaleSetsIn } from "../protocol/ledger.ts";
import { removeScaleSet } from "./scale-set.ts";

/** With the wait for jobs, these bound the whole drain. */
const STEP_BUDGET = { mark: 15 * SECOND, stop: 20 * SECOND, github: 20 * SECOND, pods: 10 * SECOND };
/** Long enough for a supervisor to stop its runner properly, so that GitHub fails the job at once. */
const STOP_GRACE_SECONDS = 12;

type Drainer = Pick<Context, "kube" | "signal">;

export async function setDraining({ kube }: Drainer, release: Release, draining: boolean): Promise<void> {
  const data = { [LEDGER_KEY.drain]: draining ? "true" : null };
  await kube.patch(paths.configMaps(release.namespace, namesOf(release).ledger), { data }).catch(tolerate(404));
}

/**
 * Stops intake, waits for running jobs, ends the rest, and deletes our scale sets. It needs neither coordinator nor
 * agents, each step has a time limit, and it returns what it could not remove.
 */
export async function drain(
  drainer: Drainer,
  release: Release,
  waitMs: number,
  say: (line: string) => void,
): Promise<string[]> {
  const { kube } = drainer;
  const names = namesOf(release);
  const left: string[] = [];
  const podsPath = paths.pods(release.jobNamespace);

  /** Resolves with the last error if `work` has not succeeded in time. */
  async function attempt(
    budgetMs: number,
    work: (signal: AbortSignal) => Promise<unknown>,
  ): Promise<string | undefined> {
    const scope = childController(drainer.signal);
    let problem = "no answer in time";
    const onError = (error: Error) => {
      problem = messageOf(error);
    };
    const trying = persist(() => work(scope.signal), { signal: scope.signal, maxDelay: SECOND, onError });
    const done = await Promise.race([
      trying.then(
        () => true,
        () => false,
      ),
      pause(budgetMs, scope.signal),
    ]);
    scope.abort();
    return done ? undefined : problem;
  }

  async function ourPods() {
    const pods = await kube.list<V1Pod>(podsPath, { labelSelector: ANCHORED });
    return pods.filter(({ metadata }) => metadata?.ownerReferences?.[0]?.name === names.anchor).map(viewOf);
  }

  let reported = 0;
  async function noneBusy(): Promise<void> {
    const busy = (await ourPods()).filter((pod) => pod.protected && !pod.exit).length;
    if (busy !== reported && busy > 0) say(`waiting for ${busy} running job${busy === 1 ? "" : "s"}`);
    reported = busy;
    if (busy > 0) throw new Error(`${busy} still running`);
  }

  const unmarked = await attempt(STEP_BUDGET.mark, () => setDraining(drainer, release, true));
  if (unmarked) return [`nothing was drained, as the API server failed: ${unmarked}`];
  const deadline = performance.now() + waitMs;
  const ledger = () => kube.get<V1ConfigMap>(paths.configMaps(release.namespace, names.ledger)).catch(tolerate(404));
  const references = {
    secret: (name: string) => kube.get<V1Secret>(paths.secrets(release.namespace, name)).catch(tolerate(404)),
    configMap: (name: string) => kube.get<V1ConfigMap>(paths.configMaps(release.namespace, name)).catch(tolerate(404)),
  };
  const connect = (record: ScaleSetRecord, signal: AbortSignal) =>
    new Connections(references, { clock: Date.now, signal, onCall() {} }).to(record);

  // GitHub is the judge of idle: a runner that has just taken a job stays, and is waited for like the others.
  await attempt(Math.min(waitMs, STEP_BUDGET.github), async (signal) => {
    const pods = await ourPods();
    for (const [key, record] of Object.entries(scaleSetsIn(await ledger()))) {
      const idle = pods.filter((pod) => pod.poolKey === key && pod.role === "runner" && !pod.protected && !pod.exit);
      if (record.id === undefined || idle.length === 0) continue;
      const scaleSetId = record.id;
      const github = await connect(record, signal);
      const answers = await Promise.all(idle.map(({ name }) => removeRunner(github, { scaleSetId, name })));
      if (answers.includes("busy")) throw new Error("a runner has just taken a job");
    }
  });
  await attempt(Math.max(SECOND, deadline - performance.now()), noneBusy);
  if (reported > 0) say(`stopping ${reported} job${reported === 1 ? "" : "s"} that outlasted the wait`);

  const removePods = async (graceSeconds: number) => {
    const pods = await ourPods();
    await kube.remove(`${podsPath}?labelSelector=${LABEL.role} in (${PAUSE_ROLES.join()})`, 0);
    await kube.remove(`${podsPath}?labelSelector=${LABEL.berth}`, graceSeconds);
    if (pods.length > 0) throw new Error(`${pods.length} pods remain`);
  };
  const stuck =
    (await attempt(STEP_BUDGET.stop, () => removePods(STOP_GRACE_SECONDS))) &&
    (await attempt(STEP_BUDGET.pods, () => removePods(0)));
  if (stuck) left.push(`pods in ${release.jobNamespace}: ${stuck}`);

  let sets: ScaleSetRecord[] = [];
  const unread = await attempt(STEP_BUDGET.pods, async () => {
    sets = Object.values(scaleSetsIn(await ledger())).filter(({ foreign }) => !foreign);
  });
  if (unread) left.push(`the scale sets, as the ledger cannot be read: ${unread}`);
  await Promise.all(
    sets.map(async (record) => {
      const problem = await attempt(STEP_BUDGET.github, async (signal) =>
        removeScaleSet(await connect(record, signal), record),
      );
      if (problem)
        left.push(
          `the scale set ${record.name} at ${record.github.url}, which GitHub deletes by itself after 7 days: ${problem}`,
        );
    }),
  );
  return left;
}
