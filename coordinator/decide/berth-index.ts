import { minus, type Room, total } from "../../shared/pods/room.ts";
import type { Advert } from "../../shared/protocol/messages.ts";
import { type Berth, type BerthIn, reportedPhase } from "../model/berth.ts";

/** Berths by the phases that users see. */
export interface ByPhase {
  starting: BerthIn<"starting">[];
  idle: BerthIn<"idle">[];
  busy: BerthIn<"busy">[];
  leaving: BerthIn<"retiring" | "finishing">[];
  ended: BerthIn<"ended">[];
}

const noBerths = (): ByPhase => ({ starting: [], idle: [], busy: [], leaving: [], ended: [] });

export const roomOf = (berths: Berth[]): Room => total(berths.map(({ room }) => room));

export const allOf = (berths: ByPhase): Berth[] => Object.values(berths).flat();

function addTo(groups: Map<string, ByPhase>, key: string, berth: Berth): void {
  let group = groups.get(key);
  if (!group) {
    group = noBerths();
    groups.set(key, group);
  }
  const list: Berth[] = group[reportedPhase(berth)];
  list.push(berth);
}

/** The berths as one pass of the reconciler saw them, by pool and by node. */
export class BerthIndex {
  readonly #byPool = new Map<string, ByPhase>();
  readonly #byNode = new Map<string, ByPhase>();

  add(berth: Berth): void {
    addTo(this.#byPool, berth.poolKey, berth);
    addTo(this.#byNode, berth.node, berth);
  }

  ofPool(poolKey: string): ByPhase {
    return this.#byPool.get(poolKey) ?? noBerths();
  }

  onNode(node: string): ByPhase {
    return this.#byNode.get(node) ?? noBerths();
  }

  get byNode(): ReadonlyMap<string, ByPhase> {
    return this.#byNode;
  }

  /** The berths that have been launched on a node, and that its agent's advert does not count yet. */
  uncounted(node: string, advert: Advert): Berth[] {
    return this.#byNode.get(node)?.starting.filter(({ id }) => !(id in advert.berths)) ?? [];
  }

  /** The room on a node that no pod holds and no launch has been promised. */
  freeRoom(node: string, advert: Advert): Room {
    return minus(advert.free, roomOf(this.uncounted(node, advert)));
  }
}
