import { expect, test } from "vitest";
import { expandStrategy } from "./matrix.ts";

const expand = (matrix) => expandStrategy({ matrix }).combinations;

test("a job with no strategy is one job, and a matrix fails fast with all its jobs at once", () => {
  expect(expandStrategy({})).toEqual({ failFast: true, maxParallel: 1, combinations: [null] });
  expect(expandStrategy({ matrix: { n: [1, 2] } })).toMatchObject({ failFast: true, maxParallel: 2 });
});

test("include extends the combinations that it agrees with, and else adds one", () => {
  const include = [{ cc: "gcc" }, { cc: "clang", os: "mac" }, { os: "bsd" }, { os: "bsd", node: 20 }];
  expect(expand({ os: ["linux", "mac"], node: [22, 24], include })).toEqual([
    { os: "linux", node: 22, cc: "gcc" },
    { os: "linux", node: 24, cc: "gcc" },
    { os: "mac", node: 22, cc: "clang" },
    { os: "mac", node: 24, cc: "clang" },
    { os: "bsd" },
    { os: "bsd", node: 20 },
  ]);
  expect(expand({ include: [{ a: 1 }, { b: 2 }] })).toEqual([{ a: 1 }, { b: 2 }]);
});

test("exclude takes partial matches, at any depth, and include can bring one back", () => {
  const os = [
    { name: "linux", arch: "x64" },
    { name: "mac", arch: "arm" },
  ];
  expect(expand({ os, n: [1, 2], exclude: [{ os: { name: "mac" } }, { n: 2 }], include: [{ n: 2 }] })).toEqual([
    { os: os[0], n: 1 },
    { n: 2 },
  ]);
});

test.each([
  [{ os: [] }, "matrix.os: the list has no values"],
  [{ os: "linux" }, "matrix.os: expected a list of values"],
  [{ os: ["a"], exclude: [{ so: "a" }] }, "matrix.exclude names so"],
  [{ os: ["a"], exclude: [{ os: "a" }] }, "has 0 combinations"],
  [{ n: Array.from({ length: 257 }, (_, n) => n) }, "has 257 combinations"],
])("bad matrix %# is refused with its cause", (matrix, message) => {
  expect(() => expand(matrix)).toThrow(message);
});
