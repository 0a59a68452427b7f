import { expect, test } from "vitest";
import { seededRandom } from "../lab/github/random.ts";
import { Injector, planFaults } from "./injector.ts";

async function injectAll(plan, inject) {
  let now = 0;
  const injector = new Injector(plan, inject, () => now);
  while (!injector.isDone) {
    injector.keepUp(1);
    await injector.stop();
    now += 1000;
  }
  return injector;
}

test("a plan has each kind once before any repeats, however rare", () => {
  const kinds = { rare: { weight: 1 }, common: { weight: 100 }, usual: { weight: 10 } };
  const plan = planFaults(kinds, 20, seededRandom(1));
  expect(plan).toHaveLength(20);
  expect(new Set(plan.slice(0, 3))).toEqual(new Set(Object.keys(kinds)));
});

test("a fault that missed is tried again, and counts once", async () => {
  let attempts = 0;
  const injector = await injectAll(["a"], async () => {
    if (++attempts < 3) throw new Error("no target");
  });
  expect([attempts, injector.effective, injector.neverEffective()]).toEqual([3, 1, []]);
});

test("a kind that never takes effect is not counted, and is reported with its error", async () => {
  const injector = await injectAll(["works", "broken"], async (kind) => {
    if (kind === "broken") throw new Error("no target");
  });
  expect(injector.effective).toBe(1);
  expect(injector.neverEffective()).toEqual(['the fault "broken" never took effect: no target']);
});
