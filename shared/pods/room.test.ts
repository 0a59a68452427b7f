import * as fc from "fast-check";
import { expect, test } from "vitest";
import { formatQuantity, parseQuantity } from "./quantity.ts";
import { podRoom } from "./room.ts";

test.for([
  ["cpu", "500m", 500],
  ["cpu", 1.1, 1100],
  ["cpu", ".07", 70],
  ["cpu", "1u", 1],
  ["memory", "1.5Gi", 1_610_612_736],
  ["memory", "1G", 1e9],
  ["memory", "12e6", 12e6],
  ["memory", "1E", 1e18],
  ["memory", "1500m", 2],
] as const)("%s %s is %d", ([resource, text, amount]) => {
  expect(parseQuantity(resource, text)).toBe(amount);
});

test("a quantity survives being written and read", async () => {
  const amounts = fc.tuple(fc.nat(), fc.constantFrom(1, 1000, 1024, 2 ** 20)).map(([count, unit]) => count * unit);
  await fc.assert(
    fc.property(fc.constantFrom("cpu", "memory"), amounts, (resource, amount) => {
      expect(parseQuantity(resource, formatQuantity(resource, amount))).toBe(amount);
    }),
    { seed: 1 },
  );
});

test("any text is a whole amount or a clear error", async () => {
  const text = fc.string({ unit: fc.constantFrom(..."0123456789.+-eEKMGikmu ".split("")), maxLength: 8 });
  await fc.assert(
    fc.property(text, (quantity) => {
      let amount: number;
      try {
        amount = parseQuantity("memory", quantity);
      } catch (error) {
        expect(String(error)).toContain("is not a quantity");
        return;
      }
      expect(Number.isInteger(amount) && amount >= 0).toBe(true);
    }),
    { seed: 1, numRuns: 3000 },
  );
});

test("a pod takes its sidecars beside the larger of its init and main containers, and the larger side of a resize", () => {
  const asking = (name: string, cpu: string, more = {}) => ({ name, resources: { requests: { cpu } }, ...more });
  const initContainers = [asking("side", "1", { restartPolicy: "Always" }), asking("init", "3")];
  const spec = {
    initContainers,
    containers: [asking("a", "1"), { name: "b", resources: { limits: { cpu: "1" } } }],
    overhead: { cpu: "100m" },
  };
  expect(podRoom({ spec })).toEqual({ cpu: 4100, pods: 1 });
  const containerStatuses: any = [{ name: "a", allocatedResources: { cpu: "5" } }];
  expect(podRoom({ spec, status: { containerStatuses } }).cpu).toBe(7100);
});
