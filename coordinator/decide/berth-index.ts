import type { Advert } from "../../shared/protocol/messages.ts";
import { minus, type Room, total } from "../../shared/pods/room.ts";
import { SECOND } from "../../shared/runtime/time.ts";
import type { Berth, Phase } from "../model/berth.ts";
import type { Fleet } from "../state/nodes.ts";
import type { Site } from "./place.ts";

export type ByPhase = Record<Phase, Berth[]>;

export const noBerths = (): ByPhase => ({ starting: [], idle: [], busy: [], leaving: [], ended: [] });

function groupIn(groups: Map<string, ByPhase>, key: string): ByPhase {
  let group = groups.get(key);
  if (!group) groups.set(key, (group = noBerths()));
  return group;
}

/** The berths of one pass, by scale set and by node. */
export class Census {
  readonly bySet = new Map<string, ByPhase>();
  readonly byNode = new Map<string, ByPhase>();

  add(berth: Berth, phase: Phase): void {
    groupIn(this.bySet, berth.set)[phase].push(berth);
    groupIn(this.byNode, berth.node)[phase].push(berth);
  }

  /** The leases on a node that its agent's free room does not reflect yet. */
  uncounted(node: string, { berths }: Advert): Berth[] {
    return this.byNode.get(node)?.starting.filter(({ id }) => !(id in berths)) ?? [];
  }
}

const HEAVY_LOAD = 0.9;
const WARM_AFTER = 30 * SECOND;

export const roomOf = (berths: Berth[]): Room => total(berths.map(({ room }) => room));

function passingRoom({ starting, idle, busy, leaving, ended }: ByPhase, advert: Advert, now: number): Room {
  // A berth passes through both of these for a moment, in which its node must not look taken for good.
  const brief = [
    ...idle.filter(({ stageAt }) => now - stageAt < WARM_AFTER),
    ...ended.filter(({ id }) => id in advert.berths),
  ];
  return roomOf([...starting, ...busy, ...leaving, ...brief]);
}

/** The nodes that are open for berths, less the leases that their agents have not counted yet. */
export function sitesOf(fleet: Fleet, census: Census, startsPerNode: number, now: number): Site[] {
  const sites: Site[] = [];
  for (const [name, { advert }] of fleet.agents) {
    const node = fleet.nodes.get(name);
    if (!node || node.closure || advert.closed || node.labels["kubernetes.io/os"] !== advert.os) continue;
    const berths = census.byNode.get(name) ?? noBerths();
    sites.push({
      name,
      labels: node.labels,
      taints: node.taints,
      allocatable: advert.allocatable,
      free: minus(advert.free, roomOf(census.uncounted(name, advert))),
      reclaimable: advert.reclaimable,
      passing: () => passingRoom(berths, advert, now),
      starts: now < (node.pause?.until ?? 0) ? 0 : startsPerNode - berths.starting.filter(({ stage }) => !stage).length,
      lastResort: now < node.emptyingUntil || Math.max(advert.load.cpu, advert.load.memory) > HEAVY_LOAD,
    });
  }
  return sites;
}
