import { tolerate } from "../../../shared/kube/client.ts";
import { paths } from "../../../shared/kube/paths.ts";
import { pause } from "../../../shared/runtime/time.ts";
import type { Admin } from "../../lab/admin.ts";
import { BUSYBOX } from "../../lab/release.ts";

export const NEIGHBOURS = { lanes: 2, cpu: "1", lifeSeconds: [3, 6, 4, 7, 5], gapMs: 2000 };

/**
 * Other people's pods, until the signal aborts. In each lane one waits for room anywhere, runs for a few seconds and
 * ends; the next comes after a gap. Resolves with how many ran, and how many were preempted.
 */
export async function comeAndGo({ kube }: Admin, signal: AbortSignal): Promise<{ ran: number; preempted: number }> {
  const { lanes, cpu, lifeSeconds, gapMs } = NEIGHBOURS;
  let [ran, preempted] = [0, 0];
  async function lane(first: number): Promise<void> {
    for (let turn = first; !signal.aborted; turn++) {
      const command = ["sleep", String(lifeSeconds[turn % lifeSeconds.length])];
      const { metadata } = await kube.create<any>(paths.pods("default"), {
        metadata: { generateName: "neighbour-" },
        spec: {
          restartPolicy: "Never",
          containers: [{ name: "neighbour", image: BUSYBOX, command, resources: { requests: { cpu } } }],
        },
      });
      const path = paths.pods("default", metadata.name);
      let phase = "Pending";
      while (!signal.aborted && phase !== "Succeeded" && phase !== "Failed") {
        await pause(500, signal);
        const pod = await kube.get<any>(path).catch(tolerate(404));
        // Only the scheduler deletes a neighbour before its lane does.
        if (!pod || pod.metadata.deletionTimestamp) preempted++;
        phase = !pod || pod.metadata.deletionTimestamp ? "Failed" : pod.status.phase;
      }
      if (phase === "Succeeded") ran++;
      await kube.remove(path, 1);
      await pause(gapMs, signal);
    }
  }
  await Promise.all(Array.from({ length: lanes }, (_, index) => lane(2 * index)));
  return { ran, preempted };
}
