import { expect, test } from "vitest";
import { MINUTE, SECOND } from "../../shared/runtime/time.ts";
import { berthAfter, passed, poolWith, seen, stage, statistics } from "../../test/fixtures/coordinator.ts";
import type { BerthSpec } from "../model/berth.ts";
import { type PoolEvent, type PoolState, poolAfter } from "../model/pool/pool.ts";
import { BerthIndex } from "./berth-index.ts";
import { planSupply, type Supply } from "./supply.ts";

type Given = [stage: "registered" | "idle" | "busy", fields?: Partial<BerthSpec>];

/** One pass for one pool, whose berths take 1 CPU, on a node with `free` CPUs. */
function pass(
  pool: PoolState,
  { free = 10, berths = [] as Given[], now = 0, before = undefined as Supply | undefined, agentsConnected = true } = {},
) {
  const index = new BerthIndex();
  for (const [reported, fields] of berths)
    index.add(berthAfter([seen(), stage(reported)], { poolKey: pool.key, ...fields }));
  const room = {
    allocatable: { cpu: 10 },
    free: { cpu: free },
    reclaimable: {},
    transient: () => ({ cpu: 10 - free }),
  };
  const openNodes = [{ name: "n1", labels: {}, taints: [], ...room, starts: 100, lastResort: false }];
  const earlier = new Map(before && [[pool.key, before]]);
  const input = { pools: [pool], index, openNodes, before: earlier, idleMs: MINUTE, agentsConnected, turn: 0, now };
  return planSupply(input).get(pool.key) as Supply;
}

const ready = (config: object, assigned: number, running = 0) =>
  poolWith(config, [passed(), statistics(assigned, running)]);
const launched = ({ placement }: Supply) => placement?.nodes.length ?? 0;
const surplus = (supply: Supply) => supply.surplus.map(({ id }) => id);
const failed = (createdAt: number): PoolEvent => ({ type: "berth-failed", createdAt, message: "" });

test("a pool launches nothing before its preflight has passed and GitHub has answered", () => {
  const withEvents = (...events: PoolEvent[]) => launched(pass(poolWith({ minRunners: 1 }, events)));
  expect([withEvents(passed()), withEvents(statistics(2)), withEvents(passed(), statistics(2))]).toEqual([0, 0, 3]);
});

test("berths that fit nowhere raise scouts up to maxRunners, once the agents have connected", () => {
  const pool = ready({ maxRunners: 5 }, 9);
  expect(pass(pool, { free: 2 })).toMatchObject({ placement: { nodes: ["n1", "n1"] }, scouts: { count: 3 } });
  expect(pass(pool, { free: 2, agentsConnected: false }).scouts.count).toBe(0);
});

test("an elastic pool asks for maxRunners jobs, and a fit pool for those that it has room for", () => {
  const capacity = (config: object) => pass(ready(config, 1, 1), { free: 2, berths: [["busy"]] }).capacity;
  expect(capacity({ intake: "elastic", maxRunners: 50 })).toBe(50);
  expect(capacity({ intake: "fit", maxRunners: 50 })).toBe(3);
  expect(capacity({ intake: "fit", maxRunners: 2 })).toBe(2);
  expect(pass(ready({ intake: "fit" }, 5), { free: 0 }).scouts.count).toBe(0);
});

test("jobs whose runner is gone get no berth and use up no capacity, except in a paused pool", () => {
  expect(pass(ready({ maxRunners: 5 }, 2, 2))).toMatchObject({ placement: { nodes: [] }, capacity: 7 });
  expect(pass(ready({ maxRunners: 0 }, 2, 2)).capacity).toBe(0);
});

test("a failing pool pauses, tries all again once, and then sends one berth at a time", () => {
  const once = poolAfter(ready({}, 5), failed(0), 0);
  expect([launched(pass(once, { now: 499 })), launched(pass(once, { now: 500 }))]).toEqual([0, 5]);
  const twice = poolAfter(once, failed(500), 600);
  expect(launched(pass(twice, { now: MINUTE }))).toBe(1);
  expect(launched(pass(twice, { now: MINUTE, berths: [["registered", { createdAt: 2000 }]] }))).toBe(0);
});

test("a node that has refused the pool is avoided until its back-off ends", () => {
  const pool = poolAfter(ready({}, 1), { type: "node-refused", node: "n1", createdAt: 0 }, 0);
  expect([launched(pass(pool, { now: 99 })), launched(pass(pool, { now: 100 }))]).toEqual([0, 1]);
});

test("a node is reserved for jobs that have fitted nowhere for 20 s", () => {
  const pool = ready({}, 1);
  const before = pass(pool, { free: 0 });
  const reservedAt = (now: number) => pass(pool, { free: 0, before, now }).placement?.reserved;
  expect([reservedAt(20 * SECOND), reservedAt(21 * SECOND)]).toEqual([undefined, "n1"]);
});

test("a surplus is retired once it has lasted, from the least used node first", () => {
  const pool = ready({ minRunners: 1 }, 1, 1);
  const berths: Given[] = [["busy"], ["idle", { id: "beside-a-job" }], ["idle", { id: "alone", node: "n2" }]];
  const before = pass(pool, { berths, now: 10 * MINUTE });
  expect(surplus(before)).toEqual([]);
  expect(surplus(pass(pool, { berths, before, now: 11 * MINUTE }))).toEqual(["alone"]);
});

test("starting berths outlast a dip in demand, but those past maxRunners go at once, the newest first", () => {
  const berths: Given[] = [
    ["registered", { id: "old" }],
    ["registered", { id: "new", createdAt: 1 }],
  ];
  const before = pass(ready({}, 0), { berths });
  expect(surplus(pass(ready({}, 0), { berths, before, now: 10 * MINUTE }))).toEqual([]);
  expect(surplus(pass(ready({ maxRunners: 1 }, 2), { berths }))).toEqual(["new"]);
});
