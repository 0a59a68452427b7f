import * as fc from "fast-check";
import { expect, test } from "vitest";
import { minus, shortOf, total } from "../../shared/pods/room.ts";
import { hasSlotForFence, whatGivesWay } from "./clearing.ts";

const room = fc.record({ cpu: fc.nat(8), memory: fc.nat(8) });

test("what leaves is enough, none of it could stay, and the agent's lag changes nothing", async () => {
  await fc.assert(
    fc.property(room, room, room, fc.array(room, { maxLength: 6 }), (need, free, fillers, rooms) => {
      const scouts = rooms.map((each) => ({ room: each }));
      const leavers = whatGivesWay(need, { free, fillers, reclaimable: total([fillers, ...rooms]) }, scouts);
      expect(leavers === "fillers").toBe(shortOf(need, total([free, ...rooms])) !== undefined);
      expect(whatGivesWay(need, { free: total([free, ...rooms]), fillers, reclaimable: fillers }, scouts)).toEqual(
        leavers,
      );
      if (leavers === "fillers") return;
      const cleared = total([free, ...leavers.map((each) => each.room)]);
      expect(shortOf(need, cleared)).toBeUndefined();
      for (const each of leavers) expect(shortOf(need, minus(cleared, each.room))).toBeDefined();
    }),
    { seed: 4, numRuns: 500 },
  );
});

test("a fence needs a free slot now, and one beside the berth later", () => {
  const fits = (free: number, reclaimable: number) =>
    hasSlotForFence({ pods: 2 }, { free: { pods: free }, reclaimable: { pods: reclaimable }, fillers: {} });
  expect([fits(0, 9), fits(1, 1), fits(1, 2), fits(3, 0)]).toEqual([false, false, true, true]);
});
