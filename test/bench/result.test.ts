import { expect, test } from "vitest";
import { chart } from "./chart.ts";
import { BERTH, FLOOR, Recorder } from "./result.ts";
import { median, percentile, turns } from "./stats.ts";
import { table } from "./table.ts";

test("statistics", () => {
  const hundred = Array.from({ length: 100 }, (_, index) => 100 - index);
  expect([0, 0.5, 0.95, 1].map((share) => percentile(hundred, share))).toEqual([1, 50, 95, 100]);
  expect([median([10, 2, 9]), median([10, 2, 9, 4])]).toEqual([9, 6.5]);
  expect(() => median([])).toThrow("Nothing was measured");
  expect([...turns(["a", "b", "c"], 3)].map(([side]) => side).join("")).toBe("abcbcacab");
});

test("samples become medians, verdicts and a chart", () => {
  const recorder = new Recorder();
  recorder.add("p95", "ms", BERTH, 200, 900, 100);
  recorder.add("p95", "ms", FLOOR, 100);
  recorder.add("p95", "ms", "arc", 4000);
  recorder.add("writes", "a job", BERTH, 3);
  expect(() => recorder.add("p95", "ms", "arc", Number.NaN)).toThrow("not measured");

  const result = JSON.parse(JSON.stringify(recorder.result("burst")));
  expect(result.name).toBe("burst");
  expect(result.figures).toEqual({
    p95: { unit: "ms", berth: 200, floor: 100, peers: { arc: 4000 } },
    writes: { unit: "a job", berth: 3, floor: null, peers: {} },
  });
  expect(table(result)).toContain("10 × better than arc: met (400)");
  expect(table(result)).toContain("2 × better than arc-tuned: not measured");
  expect(table(result)).toContain("at most 1.5 × the floor: MISSED (150)");
  expect(chart([result])).toContain("20 × (4000 ms)");
  expect(chart([result])).not.toMatch(/NaN|Infinity|writes/);
});
