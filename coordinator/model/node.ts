import type { V1Node, V1Taint } from "@kubernetes/client-node";
import { type Closure, closureOf, nodeCondition } from "../../shared/kube/node-standing.ts";
import { MINUTE, SECOND } from "../../shared/runtime/time.ts";
import { afterFailure, type Backoff, isPaused } from "./backoff.ts";

/** What the scheduler matches a pod against. */
export interface NodeTraits {
  readonly name: string;
  readonly labels: Record<string, string>;
  readonly taints: V1Taint[];
}

/** What the leader knows of one node. */
export interface NodeState extends NodeTraits {
  readonly uid: string;
  readonly closure: Closure | undefined;
  /** Since when the kubelet has not reported ready. */
  readonly downSince: number | undefined;
  /** When the wait for an agent began: the node was first seen, opened for berths, or lost its agent. */
  readonly agentAwaitedSince: number;
  /** Idle runners were moved off the node. Until this time it gets new berths only as a last resort. */
  readonly emptyingUntil: number;
  /** While this lasts, no pool starts a pod on the node. */
  readonly startBackoff: Backoff | undefined;
}

export type NodeEvent =
  | "agent-left"
  | "emptied"
  /** A scout took the room for which a berth was launched. */
  | "room-taken";

/** On top of the 50 s that Kubernetes waits before it calls a node unreachable. */
const LOST_AFTER = 20 * SECOND;
const EMPTYING = 15 * MINUTE;
/**
 * After a scout has taken a berth's room, the agent's next advert shows the scout, and its room is cleared. Until then
 * another launch would fail too. The pause grows because an agent cannot see a pod that is waiting for its volume.
 */
const ROOM_TAKEN = { firstMs: 100, longestMs: 5 * SECOND, resetAfterMs: SECOND };

/** The state of a node after our watch has shown a version of it. */
export function observeNode(before: NodeState | undefined, node: V1Node, now: number): NodeState {
  const { name = "", uid = "", labels = {} } = node.metadata ?? {};
  const isReady = nodeCondition(node, "Ready")?.status === "True";
  return {
    name,
    uid,
    labels,
    taints: node.spec?.taints ?? [],
    closure: closureOf(node),
    downSince: isReady ? undefined : (before?.downSince ?? now),
    agentAwaitedSince: before && !before.closure ? before.agentAwaitedSince : now,
    emptyingUntil: before?.emptyingUntil ?? 0,
    startBackoff: before?.startBackoff,
  };
}

export function nodeAfter(node: NodeState, event: NodeEvent, now: number): NodeState {
  switch (event) {
    case "agent-left":
      return { ...node, agentAwaitedSince: now };
    case "emptied":
      return { ...node, emptyingUntil: now + EMPTYING };
    case "room-taken":
      if (isPaused(node.startBackoff, now)) return node;
      return { ...node, startBackoff: afterFailure(node.startBackoff, now, now, ROOM_TAKEN) };
  }
}

/** A node is lost if it has been deleted, or if its kubelet and its agent are both silent. */
export function isLost(node: NodeState | undefined, hasAgent: boolean, now: number): boolean {
  if (!node) return true;
  return !hasAgent && node.downSince !== undefined && now - node.downSince > LOST_AFTER;
}
