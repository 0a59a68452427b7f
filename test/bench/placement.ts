// Times the pure part of a coordinator's pass.
import type { Berth } from "../../coordinator/model/berth.ts";
import { type Agent, Fleet } from "../../coordinator/state/nodes.ts";
import { type Claim, place } from "../../coordinator/decide/place.ts";
import { Census, sitesOf } from "../../coordinator/decide/berth-index.ts";
import type { Term } from "../../coordinator/term.ts";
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
    const [node, pool] = [nodes[index % nodes.length]?.name, Math.floor(index / nodes.length) * 7 + (index % 13)];
    return { id: `berth-${index}`, set: pools[pool % pools.length]?.name, node, room: roomOf(pool) } as Berth;
  });
  const byNode = Map.groupBy(berths, ({ node }) => node);
  const fleet = new Fleet({} as Term);
  for (const spec of nodes) {
    const { metadata, status } = nodeObject(spec);
    const [own, allocatable] = [byNode.get(spec.name) ?? [], toRoom(status.allocatable)];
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
    const standing = { closure: undefined, downSince: undefined, agentSeenAt: 0, emptyingUntil: 0 };
    fleet.nodes.set(spec.name, { ...metadata, ...standing, uid: spec.name, taints: [] });
    fleet.agents.set(spec.name, { advert } as Agent);
  }
  const claims = pools.map(
    ({ name, nodeSelector }, index): Claim => ({
      key: name,
      room: roomOf(index),
      constraints: { nodeSelector: { ...nodeSelector, "kubernetes.io/os": "linux", "berth.dev/enabled": "true" } },
      avoid: new Set(),
      weight: 1,
      held: berths.filter(({ set }) => set === name).length,
      wants: { jobs: Math.ceil((wave - index) / pools.length), warm: 0, offer: 0 },
      starving: false,
    }),
  );

  return Array.from({ length: PASSES }, (_, turn) => {
    const begunAt = performance.now();
    const census = new Census();
    for (const berth of berths) census.add(berth, "busy");
    const outcomes = place(sitesOf(fleet, census, 16, Date.now()), claims, turn);
    const ms = performance.now() - begunAt;
    const placed = sum([...outcomes.values()].map((outcome) => outcome.nodes.length));
    if (placed !== wave) throw new Error(`${placed} of ${wave} jobs were placed`);
    return ms;
  });
}
