// Container jobs on two real nodes that hold three each, while neighbours compete for the same room.
import { merge } from "../../shared/runtime/merge.ts";
import { childController } from "../../shared/runtime/abort.ts";
import { MINUTE, SECOND } from "../../shared/runtime/time.ts";
import type { Job } from "../lab/github/index.ts";
import type { Real } from "../lab/real.ts";
import { until } from "../lab/until.ts";
import { ARC_FLAGS, arcVersion, installArc } from "./peers/arc.ts";
import { WORK_CLAIM, withHook } from "./peers/hook.ts";
import { installBerth, JOB_IMAGE, loadArcImage, settle } from "./real/lab.ts";
import { comeAndGo, NEIGHBOURS } from "./real/neighbours.ts";
import { BERTH, type Recorder, say } from "./result.ts";

interface Options {
  jobs: number;
  arc?: string;
  hook: Record<string, string>;
}

export const NODE_CPU = 4;
const MILLICORES = { runner: 250, workflow: 1000 };
/** As many as fit on the empty nodes. Every side is told, so that none keeps pods waiting for room that cannot come. */
const MAX_RUNNERS = 6;
const STEP = { id: "work", run: "sleep 2; echo worked" };

/** The two ways in which ARC's users ask for a workflow's CPU. The second leaves the workflow pod with no request. */
const ARC_SIZES = {
  "arc-split": MILLICORES,
  "arc-padded": { runner: MILLICORES.runner + MILLICORES.workflow, workflow: 0 },
};

const sized = (millicores: number) => ({ resources: { requests: { cpu: `${millicores}m` } } });

function arcValues(hook: string, { runner, workflow }: typeof MILLICORES): object {
  const extension = JSON.stringify({ spec: { containers: [{ name: "$job", ...sized(workflow) }] } });
  const file = { path: "pod.yaml", fieldRef: { fieldPath: "metadata.annotations['extension']" } };
  const container = {
    name: "runner",
    ...sized(runner),
    env: [{ name: "ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE", value: `/extension/${file.path}` }],
    volumeMounts: [{ name: "extension", mountPath: "/extension" }],
  };
  const spec = { volumes: [{ name: "extension", downwardAPI: { items: [file] } }], containers: [container] };
  return {
    maxRunners: MAX_RUNNERS,
    containerMode: { type: "kubernetes", kubernetesModeWorkVolumeClaim: WORK_CLAIM },
    template: { metadata: { annotations: { extension } }, spec: merge<any>(withHook(hook), spec) },
  };
}

const worked = (job: Job) => job.result === "succeeded" && job.step(STEP.id).output.includes("worked");

async function play(recorder: Recorder, real: Real, side: string, count: number): Promise<void> {
  const turn = childController();
  const neighbours = comeAndGo(real.admin, turn.signal);
  const begunAt = Date.now();
  const jobs = Array.from({ length: count }, () => real.queue(side, [STEP], { container: { image: JOB_IMAGE } }));
  await until(`the jobs on ${side} end`, () => jobs.every(({ result }) => result), 30 * MINUTE);
  turn.abort();
  const failed = jobs.filter((job) => !worked(job));
  const seconds = (Math.max(...jobs.map(({ finishedAt }) => finishedAt as number)) - begunAt) / SECOND;
  recorder.add("failed", "jobs", side, failed.length);
  // A failed job is work left undone, so a peer with one has no makespan to be compared with.
  if (side === BERTH || failed.length === 0) recorder.add("makespan", "s", side, seconds);
  const cause = failed[0]?.log.match(/##\[error\](.*)/)?.[1]?.slice(0, 200);
  const { ran, preempted } = await neighbours;
  recorder.add("neighboursPreempted", "pods", side, preempted);
  const account = `${side}: ${failed.length} failed in ${seconds} s, and ${ran} neighbours ran`;
  recorder.note(cause ? `${account}. The first failure: ${cause}` : account);
  say(account);
}

export async function crowded(recorder: Recorder, { jobs, arc, hook }: Options): Promise<void> {
  const [hookName, hookFile] = Object.entries(hook)[0] ?? [];
  if (Object.keys(hook).length !== (arc ? 1 : 0)) throw new Error("--arc and one --hook go together here");
  const runner = sized(MILLICORES.runner);
  const workflow = sized(MILLICORES.workflow);
  const real = await installBerth({ [BERTH]: { mode: "kubernetes", maxRunners: MAX_RUNNERS, runner, workflow } });
  Object.assign(recorder.settings, { millicores: MILLICORES, maxRunners: MAX_RUNNERS, neighbours: NEIGHBOURS });
  await play(recorder, real, BERTH, jobs);
  if (!arc || !hookFile) return;

  const flags = ARC_FLAGS["arc-tuned"];
  recorder.settings.arc = { version: arcVersion(arc), hook: hookName, flags, millicores: ARC_SIZES };
  await loadArcImage(arc);
  let last = real.release.jobNamespace;
  for (const [name, sizes] of Object.entries(ARC_SIZES)) {
    await installArc(real.admin, real.github, { directory: arc, name, flags, scaleSet: arcValues(hookFile, sizes) });
    // The official hook leaves behind a workflow pod that it could not clean up.
    await real.admin.kubectl("delete", "pods", "-n", last, "-l", "runner-pod", "--now");
    await settle(real, ["default", last]);
    await play(recorder, real, name, jobs);
    last = name;
  }
}
