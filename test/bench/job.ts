// Whole jobs under the real runner, one at a time, on a real node that has the images and no warm runner.
import { readFileSync } from "node:fs";
import type { Job, JobSpec } from "../lab/github/index.ts";
import type { Real } from "../lab/real.ts";
import { until } from "../lab/until.ts";
import { checkSucceeded } from "./github.ts";
import { ARC_FLAGS, arcIsQuiet, arcVersion, installArc } from "./peers/arc.ts";
import { WORK_CLAIM, withHook } from "./peers/hook.ts";
import { RunnerAlone } from "./real/alone.ts";
import { Bare, outOfPhase } from "./real/bare.ts";
import { ended, installBerth, loadArcImage, settle } from "./real/lab.ts";
import { Timeline } from "./real/timeline.ts";
import { BERTH, FLOOR, type Recorder, say } from "./result.ts";
import { turns } from "./stats.ts";

interface Options {
  rounds: number;
  arc?: string;
  hook: Record<string, string>;
}

type Work = Omit<JobSpec, "labels">;

/** Berth's pools. `onNode` differs from `containers` only in having no claim to wait for. */
const POOLS = {
  plain: {},
  containers: { mode: "kubernetes" },
  onNode: { mode: "kubernetes", workspace: { type: "node" } },
};

const TRIVIAL = Array.from({ length: 10 }, (_, index) => ({ id: `step-${index}`, run: `echo step-${index}` }));
const CONTAINER = { container: { image: "lab.test/tools:1" } };
const SERVICE = { services: { web: { image: "lab.test/web:1" } } };
const CHECKOUT = { uses: "actions/checkout@v7" };
/** The official hook does not resolve a service's name. */
const USE_SERVICE = { run: "test -s README.md && wget -qO- localhost" };

/** ARC's chart has a mode for each generation of the official hook. Only the older one mounts a claim. */
function arcWithHook(file: string): object {
  const mountsClaim = readFileSync(file, "utf8").includes("ACTIONS_RUNNER_CLAIM_NAME");
  const containerMode = mountsClaim
    ? { type: "kubernetes", kubernetesModeWorkVolumeClaim: WORK_CLAIM }
    : { type: "kubernetes-novolume" };
  return { containerMode, template: { spec: withHook(file) } };
}

/** Installs one tuned ARC for plain jobs and one for each hook, and returns the names of the latter. */
async function installArcs(real: Real, directory: string, hooks: Record<string, string>): Promise<string[]> {
  const install = (name: string, scaleSet = {}) =>
    installArc(real.admin, real.github, { directory, name, flags: ARC_FLAGS["arc-tuned"], scaleSet });
  await loadArcImage(directory);
  await install("arc");
  const names: string[] = [];
  for (const [hook, file] of Object.entries(hooks)) {
    const name = `arc-${hook.replaceAll(/[._]/g, "-")}`;
    await install(name, arcWithHook(file));
    names.push(name);
  }
  return names;
}

export async function job(recorder: Recorder, { rounds, arc, hook }: Options): Promise<void> {
  const { LAB_RUNNER, LAB_ACTIONS } = process.env;
  if (!LAB_RUNNER || !LAB_ACTIONS) throw new Error("Set LAB_RUNNER, and LAB_ACTIONS to a folder with actions/checkout");
  if (Boolean(arc) !== Object.keys(hook).length > 0) throw new Error("--arc and --hook go together here");
  const real = await installBerth(POOLS);
  const bare = await Bare.start(real);
  const alone = new RunnerAlone(LAB_RUNNER);
  const timeline = new Timeline(real);
  const plainPeers = arc ? ["arc"] : [];
  const containerPeers = arc ? await installArcs(real, arc, hook) : [];
  if (arc) recorder.settings.arc = { version: arcVersion(arc), flags: ARC_FLAGS["arc-tuned"] };
  const contexts = { github: real.github.addRepository("acme/shop", { "README.md": "A shop\n" }) };

  /** Berth and ARC are timed from the queue. The floor is timed from its `run.sh`, with a JIT config in hand. */
  async function play(side: string, pool: keyof typeof POOLS, work: Work): Promise<{ done: Job; from: number }> {
    for (const peer of [...plainPeers, ...containerPeers]) {
      await until(`${peer} is quiet`, () => arcIsQuiet(real.admin, peer));
    }
    await settle(real, [real.release.jobNamespace]);
    await outOfPhase();
    if (side !== FLOOR) {
      const done = await ended(real.queue(side === BERTH ? pool : side, [], { ...work, contexts }));
      checkSucceeded(done);
      if (side === BERTH && !work.services) timeline.add(pool, done);
      return { done, from: done.queuedAt };
    }
    const { job: done, jitConfig } = await bare.assigned({ ...work, contexts });
    const from = Date.now();
    await alone.run(jitConfig);
    checkSucceeded(done);
    return { done, from };
  }

  // The first round signs each side in and fills the caches, and does not count.
  function note(round: number, figure: string, side: string, ...values: number[]): void {
    if (round > 0) recorder.add(figure, "ms", side, ...values);
    say(`${figure} of ${side}: ${values.join(", ")}`);
  }
  const startOf = ({ done, from }: { done: Job; from: number }) => (done.firstStepAt as number) - from;
  const stepsOf = ({ done }: { done: Job }) => TRIVIAL.map(({ id }) => done.step(id).ms as number);

  for (const [side, round] of turns([BERTH, FLOOR, ...plainPeers], rounds + 1)) {
    const played = await play(side, "plain", { steps: TRIVIAL });
    note(round, "plainStart", side, startOf(played));
    if (side !== FLOOR) continue;
    note(round, "containerStart", side, startOf(played));
    note(round, "containerStartOnNode", side, startOf(played));
    note(round, "step", side, ...stepsOf(played));
  }

  for (const [side, round] of turns([BERTH, ...containerPeers], rounds + 1)) {
    const played = await play(side, "containers", { ...CONTAINER, steps: TRIVIAL });
    note(round, "containerStart", side, startOf(played));
    note(round, "step", side, ...stepsOf(played));
    if (side !== BERTH) continue;
    note(round, "containerStartOnNode", side, startOf(await play(side, "onNode", { ...CONTAINER, steps: TRIVIAL })));
  }

  for (const [side, round] of turns([BERTH, FLOOR, ...containerPeers], rounds + 1)) {
    const work =
      side === FLOOR
        ? { steps: [CHECKOUT, ...TRIVIAL] }
        : { ...CONTAINER, ...SERVICE, steps: [CHECKOUT, ...TRIVIAL.slice(1), USE_SERVICE] };
    const { done, from } = await play(side, "containers", work);
    note(round, "whole", side, (done.finishedAt as number) - from);
  }
  for (const line of timeline.describe()) recorder.note(line);
}
