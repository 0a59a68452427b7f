import type { Room } from "../../shared/pods/room.ts";
import type { Advert } from "../../shared/protocol/messages.ts";
import { SECOND } from "../../shared/runtime/time.ts";
import { isPaused } from "../model/backoff.ts";
import type { NodeState } from "../model/node.ts";
import { type BerthIndex, type ByPhase, roomOf } from "./berth-index.ts";
import type { OpenNode } from "./place.ts";

export interface NodesAndAgents {
  nodes: ReadonlyMap<string, NodeState>;
  agents: ReadonlyMap<string, { advert: Advert }>;
}

const HEAVY_LOAD = 0.9;
/** A runner that has been idle for this long is a warm one, which may stay for good. */
const WARM_AFTER = 30 * SECOND;

/** The room of the berths that will leave by themselves. */
function transientRoom({ starting, idle, busy, leaving, ended }: ByPhase, advert: Advert, now: number): Room {
  // Every berth is idle for a moment before its job, and holds its room for a moment after it has ended.
  const justIdle = idle.filter(({ since }) => now - since < WARM_AFTER);
  const justEnded = ended.filter(({ id }) => id in advert.berths);
  return roomOf([...starting, ...justIdle, ...busy, ...leaving, ...justEnded]);
}

/**
 * The berths whose supervisor has not reported yet, so that their pods are still being scheduled, pulled or started.
 */
export const podsStarting = ({ starting }: ByPhase): number => starting.filter(({ stage }) => !stage).length;

/** The nodes that take new berths now. */
export function openNodesOf(
  { nodes, agents }: NodesAndAgents,
  index: BerthIndex,
  startsPerNode: number,
  now: number,
): OpenNode[] {
  const open: OpenNode[] = [];
  for (const [name, { advert }] of agents) {
    const node = nodes.get(name);
    if (!node || node.closure || advert.closed || node.labels["kubernetes.io/os"] !== advert.os) continue;
    const berths = index.onNode(name);
    open.push({
      name,
      labels: node.labels,
      taints: node.taints,
      allocatable: advert.allocatable,
      free: index.freeRoom(name, advert),
      reclaimable: advert.reclaimable,
      transient: () => transientRoom(berths, advert, now),
      starts: isPaused(node.startBackoff, now) ? 0 : startsPerNode - podsStarting(berths),
      lastResort: now < node.emptyingUntil || Math.max(advert.load.cpu, advert.load.memory) > HEAVY_LOAD,
    });
  }
  return open;
}
