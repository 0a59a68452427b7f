// Times the pure part of a coordinator's pass.
import type { V1Node } from "@kubernetes/client-node";
import { BerthIndex } from "../../coordinator/decide/berth-index.ts";
import { openNodesOf } from "../../coordinator/decide/open-nodes.ts";
import { type PoolRequest, place } from "../../coordinator/decide/place.ts";
import type { Berth } from "../../coordinator/model/berth.ts";
import { type Agent, NodeStore } from "../../coordinator/state/nodes.ts";
import { minus, type Room, toRoom } from "../../shared/pods/room.ts";
import { nodeObject } from "../lab/sim/nodes.ts";
import type { Cluster } from "./sim/cluster.ts";
import { sum } from "./stats.ts";

const PASSES = 100;

/** The milliseconds of each pass that places one wave of new jobs on the full cluster, counting its berths included. */
export function placementMs({ nodes, pools, berths: count, wave }: Cluster): number[] {
  const roomOf = (pool: number): Room => ({ ...toRoom(pools[pool % pools.length]?.requests), pods: 1 });
  const berths = Array.from({ length: count }, (_, index) => {
    // Unevenly, so that nodes differ in their free room.
    const node = nodes[index % nodes.length]?.name;
    const pool = Math.floor(index / nodes.length) * 7 + (index % 13);
    return {
      id: `berth-${index}`,
      poolKey: pools[pool % pools.length]?.name,
      node,
      phase: "busy",
      room: roomOf(pool),
    } as Berth;
  });
  const byNode = Map.groupBy(berths, ({ node }) => node);
  const store = new NodeStore(Date.now);
  for (const spec of nodes) {
    const { status } = nodeObject(spec);
    const own = byNode.get(spec.name) ?? [];
    const allocatable = toRoom(status.allocatable);
    const advert: Agent["advert"] = {
      os: "linux",
      arch: "amd64",
      allocatable,
      attainable: allocatable,
      free: own.reduce((free, { room }) => minus(free, room), allocatable),
      reclaimable: {},
      fillers: { room: {}, kinds: [] },
      load: { cpu: 0.5, memory: 0.5 },
      berths: Object.fromEntries(own.map(({ id }) => [id, "busy"])),
    };
    store.nodeSeen(nodeObject(spec) as unknown as V1Node);
    store.agentAdvertised(spec.name, { advert } as Agent);
  }
  const requests = pools.map(
    ({ name, nodeSelector }, index): PoolRequest => ({
      key: name,
      room: roomOf(index),
      constraints: { nodeSelector: { ...nodeSelector, "kubernetes.io/os": "linux", "berth.dev/enabled": "true" } },
      avoid: new Set(),
      weight: 1,
      held: berths.filter(({ poolKey }) => poolKey === name).length,
      wants: { jobs: Math.ceil((wave - index) / pools.length), warm: 0, offer: 0 },
      starving: false,
    }),
  );

  return Array.from({ length: PASSES }, (_, turn) => {
    const begunAt = performance.now();
    const index = new BerthIndex();
    for (const berth of berths) index.add(berth);
    const placements = place(openNodesOf(store, index, 16, Date.now()), requests, turn);
    const ms = performance.now() - begunAt;
    const placed = sum([...placements.values()].map((placement) => placement.nodes.length));
    if (placed !== wave) throw new Error(`${placed} of ${wave} jobs were placed`);
    return ms;
  });
}
