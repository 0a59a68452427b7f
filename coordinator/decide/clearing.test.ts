import * as fc from "fast-check";
import { expect, test } from "vitest";
import type { PodView } from "../../shared/pods/pod-view.ts";
import { minus, shortOf, total } from "../../shared/pods/room.ts";
import { podView, shape } from "../../test/fixtures/coordinator.ts";
import {
  type ClearingNeed,
  type ClearingPod,
  followClearingPod,
  hasSlotForFence,
  nextClearingStep,
  whatGivesWay,
} from "./clearing.ts";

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

const onScouts: ClearingNeed = {
  free: { pods: 5 },
  reclaimable: { cpu: 1 },
  fillers: {},
  fillerKinds: [],
  berths: [{ poolKey: "key", shape: shape() }],
};
const onFillers = { ...onScouts, fillers: { cpu: 1 } };
const scout = { room: { cpu: 1 } };

function step(given: ClearingNeed, fence?: ClearingPod["state"], usher?: ClearingPod["state"], usherRoom = { cpu: 1 }) {
  const pods = { fence: fence && { name: "f", state: fence }, usher: usher && { name: "u", state: usher }, usherRoom };
  return nextClearingStep(given, pods, [scout]);
}

test("no scout leaves before the fence exists", () => {
  expect([step(onScouts).action, step(onScouts, "requested").action]).toEqual(["create-fence", "wait"]);
  expect(step(onScouts, "created")).toEqual({ action: "remove-scouts", scouts: [scout] });
});

test("fillers get one usher, and a larger one if more room is needed", () => {
  expect(step(onFillers, "seen")).toEqual({ action: "create-usher", room: { cpu: 1 } });
  expect(step(onFillers, "seen", "seen").action).toBe("wait");
  expect(step(onFillers, "seen", "seen", { cpu: 0.5 }).action).toBe("create-usher");
  expect(step(onFillers, "seen", "refused").action).toBe("give-up");
});

test("without a fence, scouts stand down and fillers stay", () => {
  expect(step(onScouts, "refused").action).toBe("stand-scouts-down");
  expect(step({ ...onScouts, free: {} }).action).toBe("stand-scouts-down");
  expect(step(onFillers, "refused").action).toBe("give-up");
});

test("a fence or an usher is made again if it has gone or its create failed, unless its pod shows after all", () => {
  const follow = (state: ClearingPod["state"], view?: PodView) => followClearingPod({ name: "f", state }, view)?.state;
  expect([follow("seen"), follow("create-failed"), follow("created")]).toEqual([undefined, undefined, "created"]);
  expect(follow("create-failed", podView())).toBe("seen");
  expect(follow("seen", podView({ trouble: { kind: "unschedulable", message: "" } }))).toBe("refused");
});
