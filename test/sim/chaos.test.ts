import { expect, test } from "vitest";
import { chaos } from "../chaos/run.ts";

test("300 jobs under 25 faults break no invariant", async () => {
  expect(await chaos({ seed: 1, jobs: 300, faults: 25 })).toMatchObject({ broken: [], jobs: 300 });
});
