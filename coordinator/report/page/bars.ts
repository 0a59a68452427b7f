import { html } from "hono/html";
import { type Room, total } from "../../../shared/pods/room.ts";
import type { NodeStatus } from "../../../shared/protocol/status.ts";
import { type Html, hueOf, type Looks } from "./parts.ts";

export type Holders = NonNullable<NodeStatus["room"]>;

/** The part of the CPU bar and the memory bar that one holder takes. It is drawn as `cells` equal cells. */
export interface Stretch {
  /** Its CSS classes. */
  paint: string;
  room: Room;
  cells: number;
}

const WIDTH = 1000;
/** Thinner cells would be all border. */
const THINNEST = 12;
const PHASE_ORDER = ["busy", "leaving", "ended", "starting", "idle"];

type BerthOnNode = NodeStatus["berths"][number];

function byPoolAndPhase(a: BerthOnNode, b: BerthOnNode): number {
  if (a.pool !== b.pool) return a.pool < b.pool ? -1 : 1;
  return PHASE_ORDER.indexOf(a.phase) - PHASE_ORDER.indexOf(b.phase);
}

/**
 * The berths by pool and phase, then the other holders. The status gives only the sum of the berths' room. That is
 * divided by each pool's present size, so the total is right even while berths of an earlier size remain.
 */
export function stretchesOf(holders: Holders, berths: BerthOnNode[], looks: Looks): Stretch[] {
  const even = { cpu: (holders.berths.cpu ?? 0) / berths.length, memory: (holders.berths.memory ?? 0) / berths.length };
  const alike = Map.groupBy(berths.toSorted(byPoolAndPhase), ({ pool, phase }) => `${pool}/${phase === "busy"}`);
  const groups = [...alike.values()].map((group) => {
    const [{ pool, phase }] = group as [BerthOnNode];
    return {
      paint: `berth ${hueOf(looks, pool)}${phase === "busy" ? "" : " jobless"}`,
      room: total(group.map(() => looks.get(pool)?.room ?? even)),
      cells: group.length,
    };
  });
  const nominal = total(groups.map(({ room }) => room));
  const share = (room: Room, resource: string) =>
    ((room[resource] ?? 0) * (holders.berths[resource] ?? 0)) / (nominal[resource] || 1);
  return [
    ...groups.map((group) => ({
      ...group,
      room: { cpu: share(group.room, "cpu"), memory: share(group.room, "memory") },
    })),
    ...(["neighbours", "reclaimable", "free"] as const).map((paint) => ({ paint, room: holders[paint], cells: 1 })),
  ];
}

const short = (number: number) => Math.round(number * 10) / 10;

/** CPU above memory. A stretch is one path, so that 5,000 berths are not 10,000 elements. */
export function bars(stretches: Stretch[], label: string): Html {
  const whole = total(stretches.map(({ room }) => room));
  const lanes = [
    { resource: "cpu", x: 0, y: 0 },
    { resource: "memory", x: 0, y: 11 },
  ];
  const paths = stretches.map(({ paint, room, cells }) => {
    let outline = "";
    for (const lane of lanes) {
      const width = (WIDTH * (room[lane.resource] ?? 0)) / (whole[lane.resource] || 1);
      const drawn = width / cells < THINNEST ? 1 : cells;
      for (let cell = 0; width > 0 && cell < drawn; cell++) {
        outline += `M${short(lane.x)} ${lane.y}v10H${short(lane.x + width / drawn)}v-10z`;
        lane.x += width / drawn;
      }
    }
    return outline && html`<path class="${paint}" d="${outline}"/>`;
  });
  return html`<svg class="bars" viewBox="0 0 ${WIDTH} 21" preserveAspectRatio="none" role="img" aria-label="${label}">${paths}</svg>`;
}
