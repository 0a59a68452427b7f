import { MINUTE, SECOND } from "../../../shared/runtime/time.ts";
import { afterFailure, type Backoff, type BackoffPolicy, isNewRound } from "../backoff.ts";

/** How a pool's berths have been starting, and so where the pool backs off. */
export interface StartsState {
  /** Set while the pool's berths fail to start. */
  readonly failing?: { readonly backoff: Backoff; readonly message: string };
  /** The nodes that have refused or failed the pool's berths. */
  readonly nodeBackoffs: ReadonlyMap<string, Backoff>;
  /** The nodes on which the pool's last pod started quickly, which means that they have its image. */
  readonly quickNodes: ReadonlySet<string>;
}

/** `createdAt` is that of the berth which the event is about. */
export type StartsEvent =
  | { type: "berth-worked"; node: string; createdAt: number }
  /** `node` is unset if the API server refused the pod, for which no node is to blame. */
  | { type: "berth-failed"; node?: string; createdAt: number; message: string }
  | { type: "node-refused"; node: string; createdAt: number }
  /** The fillers on the node cannot be made to leave. */
  | { type: "clearing-failed"; node: string }
  | { type: "start-timed"; node: string; quick: boolean }
  | { type: "node-removed"; node: string };

const POOL_FAILED = { firstMs: SECOND / 2, longestMs: MINUTE };
/** Longer than the pool's own pause, so that the next berth tries another node in case this one is at fault. */
const NODE_FAILED = { firstMs: SECOND, longestMs: MINUTE };
const NODE_REFUSED = { firstMs: 100, longestMs: MINUTE };

export const NO_STARTS: StartsState = { nodeBackoffs: new Map(), quickNodes: new Set() };

export const isBackingOff = ({ failing, nodeBackoffs }: StartsState, node: string): boolean =>
  failing !== undefined || nodeBackoffs.has(node);

export function startsAfter(starts: StartsState, event: StartsEvent, now: number): StartsState {
  switch (event.type) {
    case "berth-worked":
      return endBackoffs(starts, event.node, event.createdAt);
    case "berth-failed": {
      const backoff = afterFailure(starts.failing?.backoff, event.createdAt, now, POOL_FAILED);
      const failed = { ...starts, failing: { backoff, message: event.message }, quickNodes: new Set<string>() };
      return event.node ? avoidNode(failed, event.node, event.createdAt, now, NODE_FAILED) : failed;
    }
    case "node-refused":
      return avoidNode(starts, event.node, event.createdAt, now, NODE_REFUSED);
    case "clearing-failed":
      return avoidNode(starts, event.node, now, now, NODE_FAILED);
    case "start-timed":
      return markQuick(starts, event.node, event.quick);
    case "node-removed":
      return markQuick(withoutNodeBackoff(starts, event.node), event.node, false);
  }
}

function endBackoffs(starts: StartsState, node: string, createdAt: number): StartsState {
  const onNode = starts.nodeBackoffs.get(node);
  const next = onNode && isNewRound(onNode, createdAt) ? withoutNodeBackoff(starts, node) : starts;
  return next.failing && isNewRound(next.failing.backoff, createdAt) ? { ...next, failing: undefined } : next;
}

function avoidNode(
  starts: StartsState,
  node: string,
  startedAt: number,
  now: number,
  policy: BackoffPolicy,
): StartsState {
  const backoff = afterFailure(starts.nodeBackoffs.get(node), startedAt, now, policy);
  return { ...starts, nodeBackoffs: new Map(starts.nodeBackoffs).set(node, backoff) };
}

function withoutNodeBackoff(starts: StartsState, node: string): StartsState {
  if (!starts.nodeBackoffs.has(node)) return starts;
  const nodeBackoffs = new Map(starts.nodeBackoffs);
  nodeBackoffs.delete(node);
  return { ...starts, nodeBackoffs };
}

function markQuick(starts: StartsState, node: string, quick: boolean): StartsState {
  if (starts.quickNodes.has(node) === quick) return starts;
  const quickNodes = new Set(starts.quickNodes);
  if (quick) quickNodes.add(node);
  else quickNodes.delete(node);
  return { ...starts, quickNodes };
}
