import type { V1Node, V1Pod } from "@kubernetes/client-node";
import { paths } from "../../../shared/kube/paths.ts";
import { type Context, watch } from "../../../shared/kube/watch.ts";
import { ANCHORED, type PodView, viewOf } from "../../../shared/pods/pod-view.ts";
import { podRoom } from "../../../shared/pods/room.ts";
import type { Clock } from "../../../shared/runtime/time.ts";
import { adoptedBerth } from "../../model/berth.ts";
import type { BerthStore } from "../../state/berths.ts";
import type { NodeStore } from "../../state/nodes.ts";
import type { PausePodStore } from "../../state/pause-pods.ts";

interface NodeWatchParts extends Context {
  nodes: Pick<NodeStore, "nodeSeen" | "nodeGone">;
  wake: () => void;
}

/** Feeds the node store. Resolves once all nodes have been listed. */
export function watchNodes(parts: NodeWatchParts): Promise<void> {
  const { nodes, wake } = parts;
  function put(node: V1Node): void {
    nodes.nodeSeen(node);
    wake();
  }
  function drop({ name, uid }: { name: string; uid: string }): void {
    nodes.nodeGone(name, uid);
    wake();
  }
  return watch(parts, paths.nodes, {}, { put, drop });
}

interface PodWatchParts extends Context {
  clock: Clock;
  /** Pods of another release have another anchor. */
  anchorName: string;
  berths: Pick<BerthStore, "get" | "add" | "apply">;
  pausePods: Pick<PausePodStore, "scoutSeen" | "clearingPodSeen" | "podGone">;
  wake: () => void;
}

/** Feeds the stores of berths and pause pods from one namespace. Resolves once its pods have been listed. */
export function watchPods(parts: PodWatchParts, namespace: string): Promise<void> {
  const { clock, anchorName, berths, pausePods, wake } = parts;

  function runnerPodSeen(pod: V1Pod, view: PodView): void {
    const { name: id, poolKey, pool, revision, node = "" } = view;
    if (!berths.get(id)) {
      berths.add(
        adoptedBerth({ id, poolKey, pool, namespace, node, revision, room: podRoom(pod), createdAt: clock() }),
      );
    }
    berths.apply(id, { type: "pod-seen", view });
  }

  function put(pod: V1Pod): void {
    if (pod.metadata?.ownerReferences?.[0]?.name !== anchorName) return;
    const view = viewOf(pod);
    if (view.role === "runner") runnerPodSeen(pod, view);
    else if (view.role === "scout") pausePods.scoutSeen(view, podRoom(pod));
    else pausePods.clearingPodSeen(view);
    wake();
  }

  function drop({ name }: { name: string }): void {
    berths.apply(name, { type: "pod-gone" });
    pausePods.podGone(name);
    wake();
  }

  return watch(parts, paths.pods(namespace), { labelSelector: ANCHORED }, { put, drop });
}
