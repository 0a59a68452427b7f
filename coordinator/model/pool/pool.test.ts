import { expect, test } from "vitest";
import { MINUTE, SECOND } from "../../../shared/runtime/time.ts";
import { passed, poolWith } from "../../../test/fixtures/coordinator.ts";
import { type PoolEvent, poolAfter, shapeOf } from "./pool.ts";
import { isPreflightDue } from "./preflight.ts";

const begun: PoolEvent = { type: "preflight-started" };
const broke = (inputs: string): PoolEvent => ({ type: "preflight-broke", message: "500", inputs });
const failed = (createdAt: number): PoolEvent => ({ type: "berth-failed", node: "n1", createdAt, message: "no image" });
const worked = (createdAt: number): PoolEvent => ({ type: "berth-worked", node: "n1", createdAt });

test("a check that breaks is a problem only if the pool has no shape for its present settings", () => {
  const resultOf = (...events: PoolEvent[]) => poolWith({}, events).preflight.result;
  expect(resultOf(broke("i1"))).toEqual({ state: "failed", problem: "500" });
  expect(resultOf(passed(), broke("i1"))).toEqual(resultOf(passed()));
  expect(resultOf(passed(), broke("i2"))).toMatchObject({
    shape: { revision: "r1" },
    problem: expect.stringMatching(/500/),
  });
  expect(resultOf(passed(), broke("i2"), passed({}, "i2")).problem).toBeUndefined();
});

test("a refused pool makes no berths, and is checked again sooner than a sound one", () => {
  const refused = poolWith({}, [passed(), begun, { type: "preflight-refused", message: "no" }]);
  const sound = poolWith({}, [begun, passed()]);
  expect(shapeOf(refused)).toBeUndefined();
  expect([refused, sound].map(({ preflight }) => isPreflightDue(preflight, 5 * SECOND))).toEqual([true, false]);
});

test("values that change during a check are checked as soon as it has ended", () => {
  const checking = poolWith({}, [begun, { type: "reconfigured", config: poolWith({}, []).config }]);
  expect(isPreflightDue(checking.preflight, 1)).toBe(false);
  expect(isPreflightDue(poolAfter(checking, passed(), 1).preflight, 1)).toBe(true);
});

test("berths that fail together count as one round, and only a later berth ends the back-off", () => {
  let pool = poolWith({}, [passed()]);
  pool = poolAfter(poolAfter(pool, failed(0), 100), failed(0), 200);
  expect(pool.starts.failing?.backoff).toMatchObject({ rounds: 1, until: 600 });
  pool = poolAfter(pool, failed(700), 800);
  expect(pool.starts.failing?.backoff).toMatchObject({ rounds: 2, until: 1800 });
  expect(poolAfter(pool, worked(700), 2000).starts).toEqual(pool.starts);
  expect(poolAfter(pool, worked(1900), 2000).starts).toMatchObject({ failing: undefined, nodeBackoffs: new Map() });
});

test("a new revision starts with no back-off, and the same one keeps it", () => {
  const failingAfter = (revision: string) => poolWith({}, [passed(), failed(0), passed({ revision })]).starts.failing;
  expect([failingAfter("r1")?.message, failingAfter("r2")]).toEqual(["no image", undefined]);
});

test("a pool's warmth follows its schedule from minute to minute", () => {
  const pool = poolWith({ minRunners: 1, schedules: [{ cron: "1 * * * *", timeZone: "UTC", minRunners: 5 }] }, []);
  const at = (time: number) => poolAfter(pool, { type: "time-passed" }, time).warmth.minRunners;
  expect([MINUTE - 1, MINUTE, 2 * MINUTE].map(at)).toEqual([1, 5, 1]);
});
