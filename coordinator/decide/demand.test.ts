import * as fc from "fast-check";
import { expect, test } from "vitest";
import { demandOf } from "./demand.ts";

const none = { assigned: 0, running: 0, busy: 0, ready: 0, leaving: 0, minRunners: 0, maxRunners: 10 };

test("new berths never take a pool past maxRunners, and it never grows and shrinks at once", async () => {
  const counts = fc.record(Object.fromEntries(Object.keys(none).map((key) => [key, fc.nat(12)]))) as fc.Arbitrary<
    typeof none
  >;
  await fc.assert(
    fc.property(counts, (given) => {
      const { forJobs, forWarmth, surplus, overLimit } = demandOf(given);
      const added = forJobs + forWarmth;
      expect(Math.min(forJobs, forWarmth, surplus - overLimit)).toBeGreaterThanOrEqual(0);
      expect(
        added === 0 || (surplus === 0 && added + given.busy + given.ready + given.leaving <= given.maxRunners),
      ).toBe(true);
    }),
    { seed: 1, numRuns: 2000 },
  );
});

test("a pool wants its assigned jobs plus minRunners", () => {
  expect(demandOf({ ...none, assigned: 5, running: 2, busy: 2, ready: 1, minRunners: 2 })).toMatchObject({
    waiting: 3,
    forJobs: 2,
    forWarmth: 2,
  });
});

test("a job is not counted twice while we and GitHub disagree about its runner", () => {
  expect(demandOf({ ...none, assigned: 1, running: 0, busy: 1 })).toMatchObject({ forJobs: 0, orphanedJobs: 0 });
  expect(demandOf({ ...none, assigned: 1, running: 1, busy: 0 })).toMatchObject({ forJobs: 0, orphanedJobs: 1 });
});
