import * as fc from "fast-check";
import { expect, test } from "vitest";
import { merge } from "./merge.ts";

test("objects merge in depth, later layers win, and undefined changes nothing", () => {
  const base = { a: { b: 1, c: 2 }, d: 3, e: 4 };
  expect(merge(base, { a: { b: 5 }, d: undefined }, undefined, { a: { b: 6 }, e: 0 })).toEqual({
    a: { b: 6, c: 2 },
    d: 3,
    e: 0,
  });
});

test("null, a list of no known key, and a value of another type each replace what was there", () => {
  const base = { a: { b: 1 }, args: ["x", "y"], tolerations: [{ name: "t" }], c: 1 };
  const layer = { a: null, args: ["z"], tolerations: [{ name: "u" }], c: { d: 1 } };
  expect(merge<any>(base, layer)).toEqual(layer);
});

test.for(["containers", "initContainers"])("%s merge by name and in depth, and keep their order", (field) => {
  const base = [{ name: "a" }, { name: "b", image: "1", env: [{ name: "X", value: "1" }] }];
  const layer = [{ name: "c" }, { name: "b", env: [{ name: "Y", value: "2" }] }];
  const env = [
    { name: "X", value: "1" },
    { name: "Y", value: "2" },
  ];
  expect(merge<any>({ [field]: base }, { [field]: layer })).toEqual({
    [field]: [{ name: "a" }, { name: "b", image: "1", env }, { name: "c" }],
  });
});

test.for([
  ["env", "name"],
  ["volumes", "name"],
  ["imagePullSecrets", "name"],
  ["sysctls", "name"],
  ["volumeMounts", "mountPath"],
])("an entry of %s replaces the whole entry that has its %s", ([field, key]) => {
  const kept = { [key]: "b", old: true };
  const replacement = { [key]: "a", new: true };
  expect(merge<any>({ [field]: [{ [key]: "a", old: true }, kept] }, { [field]: [replacement] })).toEqual({
    [field]: [replacement, kept],
  });
});

test("a list under a name that every object inherits is replaced like any other", () => {
  expect(merge<any>({ toString: [1, 2] }, { toString: [3, 4] }).toString).toEqual([3, 4]);
});

const name = fc.constantFrom("a", "b", "c");
const some = (fields) => fc.record(fields, { requiredKeys: [], noNullPrototype: true });
const named = (fields) =>
  fc.uniqueArray(fc.record({ name, ...fields }, { requiredKeys: ["name"], noNullPrototype: true }), {
    selector: (entry) => entry.name,
  });
const labels = fc.dictionary(name, fc.string(), { noNullPrototype: true });
const env = named({ value: fc.string(), valueFrom: labels });
const containers = named({ image: fc.string(), args: fc.array(name), env, resources: some({ requests: labels }) });
const pod = some({
  metadata: some({ labels }),
  spec: some({ containers, volumes: named({ emptyDir: labels, secret: labels }) }),
});

test("for any pods, layers group freely, a repeated layer adds nothing, and no input is changed", async () => {
  await fc.assert(
    fc.property(pod, pod, pod, (a, b, c) => {
      const before = structuredClone([a, b, c]);
      expect(merge(a, b, c)).toEqual(merge(merge(a, b), c));
      expect(merge(a, b, c)).toEqual(merge(a, merge(b, c)));
      expect(merge(a, b, b)).toEqual(merge(a, b));
      expect([merge(a, {}), merge({}, a)]).toEqual([a, a]);
      expect([a, b, c]).toEqual(before);
    }),
    { seed: 1, numRuns: 300 },
  );
});

test("for any containers, each name stays once and in order, with the image of the last layer that gives one", async () => {
  await fc.assert(
    fc.property(containers, containers, (base, layer) => {
      const merged = merge({ containers: base }, { containers: layer }).containers;
      const all = [...base, ...layer];
      expect(merged.map((each) => each.name)).toEqual([...new Set(all.map((each) => each.name))]);
      for (const container of merged) {
        expect(container.image).toBe(all.findLast((each) => each.name === container.name && "image" in each)?.image);
      }
    }),
    { seed: 1, numRuns: 300 },
  );
});
