import { expect, test } from "vitest";
import { FAULTS } from "../chaos/faults.ts";
import { chaos } from "../chaos/run.ts";

test("300 jobs under every kind of fault break no invariant", async () => {
  const { broken, jobs, faults } = await chaos({ seed: 1, jobs: 300, faults: 25 });
  expect(broken).toEqual([]);
  expect(jobs).toBeGreaterThanOrEqual(300);
  expect(faults).toBeGreaterThanOrEqual(Object.keys(FAULTS).length);
});
