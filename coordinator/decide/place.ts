import { minus, plus, type Room, shortOf, total } from "../../shared/pods/room.ts";
import type { NodeTraits } from "../model/node.ts";
import type { Constraints } from "../model/shape.ts";
import { mismatch } from "./match.ts";

/** A node that takes new berths. */
export interface OpenNode extends NodeTraits {
  allocatable: Room;
  free: Room;
  reclaimable: Room;
  /** The room of our berths that will leave by themselves. It is a function because few passes need the sum. */
  transient(): Room;
  /** How many more runner pods may start there now. */
  starts: number;
  /** Under heavy load, or being emptied: used only when no other node has room. */
  lastResort: boolean;
}

/** What new berths are for, in the order in which they are served: waiting jobs, warm runners, and offers to GitHub. */
const PURPOSES = ["jobs", "warm", "offer"] as const;
export type Purpose = (typeof PURPOSES)[number];

/** The new berths that one pool asks for. */
export interface PoolRequest {
  key: string;
  room: Room;
  constraints: Constraints;
  /** Nodes that have just refused this pool. */
  avoid: ReadonlySet<string>;
  weight: number;
  /** Berths that the pool has already. */
  held: number;
  wants: Record<Purpose, number>;
  /** The pool's jobs have waited so long that a node is reserved for it: smaller berths stay off until one fits. */
  starving: boolean;
  /** The node that the last pass reserved. The reservation moves only to a node that is closer to fitting. */
  reserved?: string;
}

/** The answer to one pool's request. */
export interface Placement {
  /** A node for each berth to launch now. */
  nodes: string[];
  /** Berths that have room, and wait only for earlier starts on that node. */
  paced: number;
  /** Berths that fit nowhere. */
  unplaced: Record<Purpose, number>;
  /** The node that is reserved for the starving pool. */
  reserved?: string;
}

/**
 * The ways in which a berth can fit a node, best first: at once, after clearing or as a last resort, and after earlier
 * starts. A node only loses room during a pass, so one that has failed a test never needs that test again.
 */
const FITS: ((node: OpenNode, room: Room) => boolean)[] = [
  (node, room) => node.starts > 0 && !node.lastResort && !shortOf(room, node.free),
  (node, room) => node.starts > 0 && !shortOf(room, node.free, node.reclaimable),
  (node, room) => !shortOf(room, node.free, node.reclaimable),
];

/** The largest part of `whole` that `room` takes of any one resource. */
function dominantShare(room: Room, whole: Room): number {
  let share = 0;
  for (const name in room) {
    if (name !== "pods" && whole[name]) share = Math.max(share, (room[name] ?? 0) / whole[name]);
  }
  return share;
}

/** One pool's search through the nodes, which are sorted from the fullest to the emptiest. */
class Search {
  readonly request: PoolRequest;
  readonly placement: Placement = { nodes: [], paced: 0, unplaced: { jobs: 0, warm: 0, offer: 0 } };
  /** What one berth adds to the pool's weighted share of the cluster. */
  readonly sharePerBerth: number;
  held: number;
  /** Berths that are still to be placed for the present purpose. */
  remaining = 0;
  readonly #nodes: OpenNode[];
  /** For each of `FITS`, the first node that this pool has not ruled out. */
  readonly #cursors = FITS.map(() => 0);
  /**
   * For each of `FITS`, the first node that may have room. Pools of one size share it, and skip full nodes together.
   */
  readonly #firstWithRoom: number[];

  constructor(request: PoolRequest, nodes: OpenNode[], cluster: Room, firstWithRoom: number[]) {
    this.request = request;
    this.sharePerBerth = dominantShare(request.room, cluster) / request.weight;
    this.held = request.held;
    this.#nodes = nodes;
    this.#firstWithRoom = firstWithRoom;
  }

  get share(): number {
    return this.held * this.sharePerBerth;
  }

  /** Places one berth, or gives up all that remain if it fits nowhere. */
  placeOne(purpose: Purpose): void {
    const node = this.#nextNode();
    if (!node) {
      this.placement.unplaced[purpose] = this.remaining;
      this.remaining = 0;
      if (purpose === "jobs" && this.request.starving) this.#reserveNode();
      return;
    }
    node.free = minus(node.free, this.request.room);
    this.remaining--;
    this.held++;
    if (purpose === "offer") return;
    if (node.starts > 0) this.placement.nodes.push(node.name);
    else this.placement.paced++;
    node.starts--;
  }

  #suits(node: OpenNode): boolean {
    return !this.request.avoid.has(node.name) && !mismatch(this.request.constraints, node);
  }

  #nextNode(): OpenNode | undefined {
    for (const [kind, fits] of FITS.entries()) {
      const from = Math.max(this.#cursors[kind] ?? 0, this.#firstWithRoom[kind] ?? 0);
      for (let at = from; at < this.#nodes.length; at++) {
        const node = this.#nodes[at] as OpenNode;
        const hasRoom = fits(node, this.request.room);
        if (hasRoom && this.#suits(node)) return node;
        if (!hasRoom && this.#firstWithRoom[kind] === at) this.#firstWithRoom[kind] = at + 1;
        this.#cursors[kind] = at + 1;
      }
    }
    return undefined;
  }

  /** Reserves the node that comes closest to fitting the berth, among those where it will fit once our berths leave. */
  #reserveNode(): void {
    const { room, reserved } = this.request;
    let best: { node: OpenNode; lack: number } | undefined;
    for (const node of this.#nodes) {
      const available = plus(node.free, node.reclaimable);
      if (!this.#suits(node) || shortOf(room, available, node.transient())) continue;
      const lack = dominantShare(minus(room, available), room);
      if (!best || lack < best.lack || (lack === best.lack && node.name === reserved)) best = { node, lack };
    }
    if (!best) return;
    best.node.free = minus(best.node.free, room);
    this.placement.reserved = best.node.name;
  }
}

/** Copies of the nodes, which the searches take room from. Last resorts come after all others. */
function fullestFirst(nodes: readonly OpenNode[]): OpenNode[] {
  const emptiness = ({ free, reclaimable, allocatable }: OpenNode) =>
    1 - dominantShare(minus(allocatable, plus(free, reclaimable)), allocatable);
  return nodes
    .map((node) => ({ ...node, rank: emptiness(node) + Number(node.lastResort) }))
    .sort((a, b) => a.rank - b.rank || (a.name < b.name ? -1 : 1));
}

function serve(searches: Search[], purpose: Purpose, turn: number): void {
  let waiting = searches.filter(({ request }) => request.wants[purpose] > 0);
  for (const search of waiting) search.remaining = search.request.wants[purpose];
  if (purpose === "offer") {
    // The room that is left is split evenly: a pool that is busy must not lose its offer to one that has no jobs.
    for (const search of waiting) search.held = 0;
    const first = turn % waiting.length;
    waiting = [...waiting.slice(first), ...waiting.slice(0, first)];
  } else {
    // On a tie the larger berth goes first, or small ones would always take the room before it.
    waiting.sort((a, b) => b.sharePerBerth - a.sharePerBerth);
  }
  while (waiting.length > 0) {
    const next = waiting.reduce((least, search) => (search.share < least.share ? search : least));
    next.placeOne(purpose);
    if (next.remaining === 0) waiting = waiting.filter((search) => search !== next);
  }
}

/**
 * Decides where new berths go, by pool key. The pool with the least weighted share of the cluster picks next, and takes
 * the fullest node that has room, so that other nodes can be removed. `turn` rotates ties between offers, so that
 * pools take turns to offer the last room to GitHub.
 */
export function place(
  open: readonly OpenNode[],
  requests: readonly PoolRequest[],
  turn: number,
): Map<string, Placement> {
  const nodes = fullestFirst(open);
  const cluster = total(nodes.map(({ allocatable }) => allocatable));
  const firstWithRoomBySize = new Map<string, number[]>();
  const searches: Search[] = [];
  for (const request of requests) {
    const size = JSON.stringify(request.room);
    const firstWithRoom = firstWithRoomBySize.get(size) ?? FITS.map(() => 0);
    firstWithRoomBySize.set(size, firstWithRoom);
    searches.push(new Search(request, nodes, cluster, firstWithRoom));
  }
  for (const purpose of PURPOSES) serve(searches, purpose, turn);
  return new Map(searches.map(({ request, placement }) => [request.key, placement]));
}
