import * as fc from "fast-check";
import { expect, test } from "vitest";
import { nodeToEmpty } from "./consolidate.ts";
import { mismatch } from "./match.ts";
import { type PoolRequest, place, type OpenNode } from "./place.ts";

const openNode = (name: string, free: number, more: Partial<OpenNode> = {}): OpenNode => ({
  ...{
    name,
    labels: {},
    taints: [],
    allocatable: { cpu: 8 },
    free: { cpu: free },
    reclaimable: {},
    transient: () => ({}),
  },
  ...{ starts: 100, lastResort: false, ...more },
});
const request = (key: string, cpu: number, jobs: number, more: Partial<PoolRequest> = {}): PoolRequest => ({
  ...{ key, room: { cpu }, constraints: {}, avoid: new Set<string>(), weight: 1, held: 0, starving: false },
  ...{ wants: { jobs, warm: 0, offer: 0 }, ...more },
});

const room = (least: number, most: number) =>
  fc.record({
    cpu: fc.integer({ min: least, max: most }),
    memory: fc.integer({ min: least, max: most }),
    gpu: fc.nat(1),
  });
const os = fc.constantFrom("linux", "windows");
const zone = fc.constantFrom("a", "b", "c");
const anyNodes = fc
  .array(
    fc.record({
      free: room(-2, 16),
      reclaimable: room(0, 4),
      transient: room(0, 8).map((held) => () => held),
      os,
      zone,
      tainted: fc.boolean(),
      starts: fc.nat(6),
      lastResort: fc.boolean(),
    }),
    { maxLength: 12 },
  )
  .map((all) =>
    all.map((each, index) =>
      openNode(`n${index}`, 0, {
        ...each,
        allocatable: { cpu: 20, memory: 20, gpu: 2 },
        labels: { os: each.os, zone: each.zone },
        taints: each.tainted ? [{ key: "t", effect: "NoSchedule" }] : [],
      }),
    ),
  );
const anyPools = fc.array(
  fc.record({
    room: room(1, 6),
    os,
    notIn: zone,
    tolerant: fc.boolean(),
    starving: fc.boolean(),
    held: fc.nat(5),
    wants: fc.record({ jobs: fc.nat(12), warm: fc.nat(3), offer: fc.nat(5) }),
  }),
  { maxLength: 5 },
);

test("placement never overbooks a node or breaks OS, selector, taint or pace, and leaves no job that would fit", async () => {
  await fc.assert(
    fc.property(anyNodes, anyPools, fc.nat(), (openNodes, pools, turn) => {
      const requests = pools.map((pool, index) => {
        const terms = [{ matchExpressions: [{ key: "zone", operator: "NotIn", values: [pool.notIn] }] }];
        const tolerations = pool.tolerant ? [{ key: "t", operator: "Exists" }] : [];
        return request(`p${index}`, 0, 0, {
          ...pool,
          avoid: new Set([`n${index}`]),
          constraints: { nodeSelector: { os: pool.os }, terms, tolerations },
        });
      });
      const before = JSON.stringify(openNodes);
      const placements = [...place(openNodes, requests, turn).values()];
      expect(JSON.stringify(openNodes)).toBe(before);
      const allowed = (index: number, { name, labels, taints }: OpenNode) =>
        labels.os === pools[index].os &&
        labels.zone !== pools[index].notIn &&
        (pools[index].tolerant || taints.length === 0) &&
        name !== `n${index}`;
      const exact = placements.every(({ paced, reserved }) => !paced && !reserved);
      for (const node of openNodes) {
        const placed = placements.flatMap(({ nodes }, index) =>
          nodes.filter((name) => name === node.name).map(() => index),
        );
        expect(placed.length).toBeLessThanOrEqual(node.starts);
        expect(placed.every((index) => allowed(index, node))).toBe(true);
        const used = (resource: string) => placed.reduce((sum, index) => sum + requests[index].room[resource], 0);
        const left = (resource: string) => node.free[resource] + node.reclaimable[resource] - used(resource);
        for (const resource of ["cpu", "memory", "gpu"]) expect(used(resource) === 0 || left(resource) >= 0).toBe(true);
        for (const [index, { unplaced }] of placements.entries()) {
          const fits =
            allowed(index, node) &&
            Object.entries(requests[index].room).every(
              ([resource, amount]) => amount === 0 || amount <= left(resource),
            );
          expect(exact && unplaced.jobs > 0 && fits).toBe(false);
        }
      }
      for (const [index, { nodes, paced, unplaced }] of placements.entries()) {
        expect(nodes.length + paced + unplaced.jobs + unplaced.warm).toBe(
          requests[index].wants.jobs + requests[index].wants.warm,
        );
      }
    }),
    { seed: 1, numRuns: 1000 },
  );
});

test("the fullest node is filled first, free room before reclaimable, and a loaded node last", () => {
  const openNodes = [
    openNode("empty", 8),
    openNode("half", 2),
    openNode("loaded", 1, { lastResort: true }),
    openNode("scouted", 0, { reclaimable: { cpu: 1 } }),
  ];
  expect(place(openNodes, [request("a", 1, 12)], 0).get("a")?.nodes).toEqual([
    "half",
    "half",
    ...Array(8).fill("empty"),
    "scouted",
    "loaded",
  ]);
});

test("pools share by weight, and jobs come before any pool's warm runners", () => {
  const placements = place(
    [openNode("n", 8)],
    [
      request("a", 1, 9),
      request("b", 1, 9, { weight: 3 }),
      request("c", 1, 0, { wants: { jobs: 0, warm: 5, offer: 0 } }),
    ],
    0,
  );
  expect([...placements.values()].map(({ nodes }) => nodes.length)).toEqual([2, 6, 0]);
});

test("a starving pool keeps smaller berths off the one node that is closest to fitting it", () => {
  const openNodes = [
    openNode("near", 3, { transient: () => ({ cpu: 5 }) }),
    openNode("far", 1, { transient: () => ({ cpu: 7 }) }),
    openNode("never", 3),
  ];
  const placements = place(
    openNodes,
    [request("small", 1, 9, { held: 12 }), request("large", 4, 1, { starving: true })],
    0,
  );
  expect(placements.get("large")?.reserved).toBe("near");
  expect(placements.get("small")?.nodes).toEqual(["far", "never", "never", "never"]);
});

test("the last room is offered to one pool at a time, by turns", () => {
  const requests = ["a", "b"].map((key) => request(key, 1, 0, { wants: { jobs: 0, warm: 0, offer: 1 } }));
  const unoffered = (turn: number) =>
    [...place([openNode("n", 1)], requests, turn).values()].map(({ unplaced }) => unplaced.offer);
  expect([unoffered(0), unoffered(1)]).toEqual([
    [0, 1],
    [1, 0],
  ]);
});

test("a node is emptied only if its idle runners fit on nodes that we occupy anyway", () => {
  const occupancy = new Map([
    ["lonely", { berths: 1, movable: [request("a", 2, 0)] }],
    ["busy", { berths: 1, movable: [] }],
  ]);
  expect(nodeToEmpty([openNode("lonely", 6), openNode("busy", 2)], occupancy, 0)).toBe("lonely");
  expect(
    nodeToEmpty([openNode("lonely", 6), openNode("busy", 1), openNode("unused", 8)], occupancy, 0),
  ).toBeUndefined();
});

test("taints and affinity follow the scheduler's rules", () => {
  const node = {
    name: "n",
    labels: { size: "8" },
    taints: [
      { key: "k", value: "v", effect: "NoExecute" },
      { key: "soft", effect: "PreferNoSchedule" },
    ],
  };
  const tolerations = [{ key: "k", value: "v" }];
  const term = (operator: string, value: string) => ({
    matchExpressions: [{ key: "size", operator, values: [value] }],
  });
  expect(mismatch({ tolerations, terms: [term("Lt", "4"), term("Gt", "4")] }, node)).toBeUndefined();
  expect(mismatch({ tolerations, terms: [{}] }, node)?.words).toMatch(/affinity/);
  expect(
    mismatch(
      {
        tolerations: [
          { key: "k", value: "other" },
          { operator: "Exists", effect: "NoSchedule" },
        ],
      },
      node,
    )?.words,
  ).toMatch(/tainted with k/);
});
