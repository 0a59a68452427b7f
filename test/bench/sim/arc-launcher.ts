// Runs ARC's pods on simulated nodes.
import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { paths } from "../../../shared/kube/paths.ts";
import type { Launcher, Program } from "../../lab/sim/kubelet.ts";
import { simulatedRunner } from "../../lab/sim/runner.ts";
import { ARC_IMAGE } from "../peers/arc.ts";
import type { Stage } from "./stage.ts";

const JIT_VARIABLE = "ACTIONS_RUNNER_INPUT_JITCONFIG";

export function arcLauncher({ admin, processes, jobClock }: Stage, directory: string): Launcher {
  /** The listener reads its token from a fixed path, so each program gets a root of its own. Both are static. */
  async function controller(pod: any, signal: AbortSignal): Promise<Program> {
    const { root, command, args, env } = await processes.sandbox(pod);
    const [file = ""] = command;
    copyFileSync(join(directory, "bin", file), join(root, file));
    return processes.start(pod, ["unshare", "--map-root-user", `--root=${root}`, ...command, ...args], env, signal);
  }

  /** A kubelet fetches the Secret and the mounted token, as it fetches the token of a Berth runner. */
  async function runner(pod: any, from: { name: string; key: string }, signal: AbortSignal): Promise<Program> {
    const [{ data }] = await Promise.all([
      admin.kube.get<any>(paths.secrets(pod.metadata.namespace, from.name)),
      admin.token(pod),
    ]);
    const jitConfig = Buffer.from(data[from.key], "base64").toString();
    const running = simulatedRunner({ jitConfig, image: pod.spec.containers[0].image, clock: jobClock }, signal);
    return { ended: running.ended, terminate: () => running.stop() };
  }

  return (pod, _node, signal) => {
    const [{ image, env = [] }] = pod.spec.containers;
    if (image.startsWith(`${ARC_IMAGE.repository}:`)) return controller(pod, signal);
    const jit = env.find(({ name }: any) => name === JIT_VARIABLE);
    return jit && runner(pod, jit.valueFrom.secretKeyRef, signal);
  };
}
