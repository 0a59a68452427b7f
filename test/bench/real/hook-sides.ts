// Berth, a floor and prebuilt hooks on one real node. All have the same runner.
import { join } from "node:path";
import { merge } from "../../../shared/runtime/merge.ts";
import type { Job, JobSpec } from "../../lab/github/index.ts";
import type { Real } from "../../lab/real.ts";
import { checkSucceeded } from "../github.ts";
import { WORK_CLAIM, withHook } from "../peers/hook.ts";
import { BERTH, type Recorder, say } from "../result.ts";
import { BARE, Bare, outOfPhase } from "./bare.ts";
import { ended, installBerth, JOB_IMAGE, settle } from "./lab.ts";

const EMPTY_HOOK = join(import.meta.dirname, "empty-hook/hook.sh");

/** The whole step around the hook's call, by the runner's own clock. */
export const durationOf = (job: Job, id: string): number => job.step(id).ms ?? Number.NaN;

function withWorkspace(hook: string): object {
  return merge<any>(withHook(hook), {
    automountServiceAccountToken: true,
    volumes: [{ name: "work", ephemeral: { volumeClaimTemplate: { spec: WORK_CLAIM } } }],
    containers: [{ name: "runner", volumeMounts: [{ name: "work", mountPath: "/home/runner/_work" }] }],
  });
}

export class HookSides {
  readonly real: Real;
  readonly bare: Bare;
  readonly peers: string[];
  readonly #recorder: Recorder;
  readonly #hooks: Record<string, string>;

  private constructor(real: Real, bare: Bare, recorder: Recorder, hooks: Record<string, string>) {
    this.real = real;
    this.bare = bare;
    this.peers = Object.keys(hooks);
    this.#recorder = recorder;
    this.#hooks = hooks;
  }

  static async start(recorder: Recorder, hooks: Record<string, string>): Promise<HookSides> {
    const real = await installBerth({ [BERTH]: { mode: "kubernetes" } });
    return new HookSides(real, await Bare.start(real), recorder, hooks);
  }

  rest(): Promise<void> {
    return settle(this.real, [BARE, this.real.release.jobNamespace]).then(outOfPhase);
  }

  /** Runs a container job to its successful end. `watch` runs beside Berth's. */
  async play(side: string, spec: Partial<JobSpec>, watch?: (job: Job) => Promise<void>): Promise<Job> {
    await this.rest();
    const work = { container: { image: JOB_IMAGE }, ...spec };
    let job: Job;
    if (side === BERTH) {
      job = this.real.queue(BERTH, [], work);
      await Promise.all([ended(job), watch?.(job)]);
    } else ({ job } = await this.bare.job(work, withWorkspace(this.#hooks[side] ?? EMPTY_HOOK)));
    checkSucceeded(job);
    return job;
  }

  /** A peer that fails has no figure there. */
  async onEach(sides: string[], what: string, measure: (side: string) => Promise<void>): Promise<void> {
    for (const side of sides) {
      say(`${side}: ${what}`);
      await measure(side).catch((error: Error) => {
        if (!this.peers.includes(side)) throw error;
        this.#recorder.note(
          `${side} failed with ${what}: ${/##\[error\](.*)/.exec(error.message)?.[1] ?? error.message.split("\n")[0]}`,
        );
      });
    }
  }
}
