import { expect, test } from "vitest";
import { MINUTE, SECOND } from "../../shared/runtime/time.ts";
import { podView } from "../../test/fixtures/coordinator.ts";
import type { Scout } from "../model/scout.ts";
import { holdScouts, planScouts, type ScoutSituation, standDownUntil } from "./scouts.ts";

const unseen = (name: string, fields: Partial<Scout> = {}): Scout => ({
  name,
  poolKey: "key",
  revision: "r1",
  requestedAt: 0,
  ...fields,
});
const pending = (name: string, fields: Partial<Scout> = {}) =>
  unseen(name, { pod: podView({ bound: false, node: undefined }), ...fields });
const landed = (name: string) => unseen(name, { pod: podView(), landedAt: 0 });

function plan(scouts: Scout[], wanted: number, situation: Partial<ScoutSituation> = {}) {
  const given = { now: 0, wanted, revision: "r1", filling: new Set<string>(), hasAgent: () => true, ...situation };
  const { create, remove, forget } = planScouts(scouts, given);
  return { create, remove: remove.map(({ name }) => name), forget: forget.map(({ name }) => name) };
}

test("missing scouts are made in batches of 50, counting those that the watch has yet to show", () => {
  expect(plan([unseen("a"), pending("b"), landed("c")], 5).create).toBe(2);
  expect(plan([unseen("a"), pending("b")], 500).create).toBe(49);
  expect(plan([pending("a", { leaving: true })], 1)).toMatchObject({ create: 1, remove: [] });
});

test("of a surplus, pending scouts go before landed ones, the youngest first", () => {
  const scouts = [landed("landed"), pending("old"), pending("young", { requestedAt: 1 })];
  expect([3, 2, 0].map((wanted) => plan(scouts, wanted).remove)).toEqual([[], ["young"], ["young", "old", "landed"]]);
});

test("a scout on a node where berths are arriving is left to the clearer, and is not replaced", () => {
  const filling = new Set(["n1"]);
  expect(plan([landed("a")], 0, { filling }).remove).toEqual([]);
  expect(plan([landed("a")], 1, { filling }).create).toBe(0);
});

test("a scout is replaced if its pool has changed, or no agent has come to its node in 5 minutes", () => {
  const replaced = { create: 1, remove: ["a"] };
  const hasAgent = () => false;
  expect(plan([pending("a")], 1, { revision: "r2" })).toMatchObject(replaced);
  expect(plan([landed("a")], 1, { now: 5 * MINUTE + 1, hasAgent })).toMatchObject(replaced);
  expect(plan([landed("a")], 1, { now: 5 * MINUTE, hasAgent }).remove).toEqual([]);
  expect(plan([landed("a"), pending("b")], 2, { now: 60 * MINUTE }).remove).toEqual([]);
});

test("a scout that was created and never showed is forgotten, and one whose create still waits is not", () => {
  expect(plan([unseen("a", { createdAt: 0 }), unseen("b")], 2, { now: 3 * MINUTE }).forget).toEqual(["a"]);
});

test("scouts outlast a dip in demand for 5 minutes, but fall with each berth that is placed", () => {
  const hold = holdScouts(undefined, 4, 0, 0);
  expect([MINUTE, 5 * MINUTE].map((now) => holdScouts(hold, 0, 0, now).count)).toEqual([4, 0]);
  expect(holdScouts(hold, 0, 3, MINUTE)).toEqual({ count: 1, until: 5 * MINUTE });
  expect(holdScouts(hold, 6, 0, MINUTE)).toEqual({ count: 6, until: 6 * MINUTE });
});

test("a full quota always extends a stand-down, and the want of a fence lets scouts return in between", () => {
  const until = standDownUntil(Number.NEGATIVE_INFINITY, "no-fence", 0);
  const again = (seconds: number) => standDownUntil(until, "no-fence", seconds * SECOND) / SECOND;
  expect([5, 40, 41].map(again)).toEqual([10, 10, 51]);
  expect(standDownUntil(until, "quota-full", 5 * SECOND)).toBe(65 * SECOND);
});
