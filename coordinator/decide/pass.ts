import { BerthIndex } from "./berth-index.ts";
import type { OpenNode } from "./place.ts";
import type { Supply } from "./supply.ts";

/** What one pass of the reconciler saw and decided. The next pass, the sweeper and the status read it. */
export interface Pass {
  index: BerthIndex;
  openNodes: readonly OpenNode[];
  /** By pool key. */
  supplies: ReadonlyMap<string, Supply>;
  /** By pool key: how many placed berths wait for their room to be cleared. */
  clearing: ReadonlyMap<string, number>;
}

export const emptyPass = (): Pass => ({
  index: new BerthIndex(),
  openNodes: [],
  supplies: new Map(),
  clearing: new Map(),
});
