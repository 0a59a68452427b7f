// From the leader's end until a job that was queued at that moment has started, on the other node.
import { paths } from "../../shared/kube/paths.ts";
import { pause, SECOND } from "../../shared/runtime/time.ts";
import { until } from "../lab/until.ts";
import { checkSucceeded, waitOf } from "./github.ts";
import { ended, installBerth } from "./real/lab.ts";
import { BERTH, type Recorder } from "./result.ts";

const NODES = ["n1", "n2"];

export async function failover(recorder: Recorder, { rounds }: { rounds: number }): Promise<void> {
  const pinned = (node: string) => ({
    runner: { template: { spec: { nodeSelector: { "kubernetes.io/hostname": node } } } },
  });
  const real = await installBerth(Object.fromEntries(NODES.map((node) => [node, pinned(node)])));
  const { admin, release } = real;

  async function time(figure: string, end: (leader: any) => Promise<unknown>): Promise<void> {
    await until("a replica is ready on each node", async () => {
      const pods = await release.ownPods("coordinator");
      return (
        pods.length === 2 &&
        new Set(pods.filter(({ status }) => status.containerStatuses?.[0].ready).map(({ spec }) => spec.nodeName))
          .size === 2
      );
    });
    await pause(3 * SECOND);
    const leader = await real.leaderPod();
    await end(leader);
    const job = await ended(real.queue(NODES.find((node) => node !== leader.spec.nodeName) ?? "", [{ run: "true" }]));
    checkSucceeded(job);
    recorder.add(figure, "ms", BERTH, waitOf(job));
  }

  for (let round = 0; round < rounds; round++) {
    await time("clean", ({ metadata }) => admin.kube.remove(paths.pods(release.namespace, metadata.name)));
  }
  // The worst kind: the node drops off the network, so no connection is closed.
  await time("crash", ({ spec }) => admin.cluster("cut", spec.nodeName));
}
