import { expect, test } from "vitest";
import { MINUTE, SECOND } from "../../shared/runtime/time.ts";
import { berthAfter, completed, exited, seen, stage, started } from "../../test/fixtures/coordinator.ts";
import type { BerthEvent } from "../model/berth-transition.ts";
import { type Circumstances, isRemovalOnHold, verdictOn } from "./verdict.ts";

const calm: Circumstances = { now: 0, closure: undefined, agentAwayMs: undefined, poolRemoved: false, revision: "r1" };
const verdict = (events: BerthEvent[], circumstances: Partial<Circumstances> = {}) =>
  verdictOn(berthAfter(events), { ...calm, ...circumstances });

const idle = [seen(), stage("idle")];
const busy = [seen({ protected: true }), stage("busy")];
const registered: BerthEvent = { type: "registration-requested" };
const unregistered: BerthEvent = { type: "registration-removed" };
const failedToStart = { action: "retire", outcome: { kind: "failed-to-start" } };

test.each<[string, BerthEvent[], number, object]>([
  ["its pod to show", [], MINUTE, { action: "forget" }],
  ["the pod of an unanswered launch", [{ type: "launch-unanswered" }], 12 * SECOND, { action: "forget" }],
  ["its pod to be bound", [seen({ bound: false })], 5 * MINUTE, failedToStart],
  ["its pod to start", [seen()], 45 * MINUTE, failedToStart],
  ["its runner to connect", [seen(), stage("registered")], 5 * MINUTE, failedToStart],
  ["the agent to protect it", [seen(), stage("busy")], 2 * SECOND, { action: "protect" }],
  ["its job to come", [seen({ protected: true }), stage("idle"), started], 10 * MINUTE, { action: "retire" }],
  ["its runner to exit", [...busy, completed()], 10 * MINUTE, { action: "retire" }],
])("a berth waits for %s until a deadline", (_, events, deadline, expected) => {
  expect(verdict(events, { now: deadline })).toEqual({ action: "keep" });
  expect(verdict(events, { now: deadline + 1 })).toMatchObject(expected);
});

test.each<[string, Partial<Circumstances>]>([
  ["its pool was removed", { poolRemoved: true, revision: undefined }],
  ["its pool has changed", { revision: "r2" }],
  ["its node is cordoned", { closure: { kind: "draining", reason: "is cordoned" } }],
])("when %s, a berth without a job is retired and a busy one stays", (reason, circumstances) => {
  expect(verdict(idle, circumstances)).toEqual({ action: "retire", reason });
  expect(verdict([seen()], circumstances)).toEqual({ action: "retire", reason });
  expect(verdict(busy, { ...circumstances, now: 600 * MINUTE })).toEqual({ action: "keep" });
});

test("an idle runner outlasts a node that is not ready, an absent agent and a refused pool", () => {
  const closure = { kind: "not-ready", reason: "is not ready" } as const;
  const circumstances = { now: 600 * MINUTE, closure, agentAwayMs: 60 * MINUTE, revision: undefined };
  expect(verdict(idle, circumstances)).toEqual({ action: "keep" });
});

test("without an agent, a starting berth is given up after 2 minutes and a busy one is protected at once", () => {
  expect(verdict([seen()], { agentAwayMs: 2 * MINUTE }).action).toBe("keep");
  expect(verdict([seen()], { agentAwayMs: 2 * MINUTE + 1 }).action).toBe("retire");
  expect(verdict([...idle, started], { agentAwayMs: 0 }).action).toBe("protect");
});

test("a pod in trouble is retired with its outcome, and stays retiring when the trouble passes", () => {
  const trouble = seen({ trouble: { kind: "unschedulable", message: "full" } });
  expect(verdict([trouble])).toMatchObject({ action: "retire", outcome: { kind: "refused" } });
  expect(verdict([trouble, { type: "retired", reason: "full" }, seen()])).toEqual({ action: "retire", reason: "full" });
});

test("the pods of an ended berth are left to its agent, unless that is away or late", () => {
  const ended = [...busy, exited(0)];
  expect(verdict(ended)).toEqual({ action: "clean-up", outcome: { kind: "done", message: "" }, removePods: false });
  expect(verdict(ended, { agentAwayMs: 0 })).toMatchObject({ removePods: true });
  expect(verdict(ended, { now: 16 * SECOND })).toMatchObject({ removePods: true });
  expect(verdict([...ended, { type: "pods-removed" }], { agentAwayMs: 0 })).toMatchObject({ removePods: false });
});

test("a job on a lost node keeps its pods and has no outcome until GitHub lets its runner go", () => {
  const cutOff: BerthEvent[] = [registered, ...busy, { type: "node-lost" }];
  expect(verdict(cutOff, { now: 60 * MINUTE })).toEqual({ action: "clean-up", outcome: undefined, removePods: false });
  expect(verdict([...cutOff, unregistered])).toMatchObject({ outcome: { kind: "lost" }, removePods: true });
});

test("a berth is forgotten only once it is counted and unregistered, 20 s after its pod has gone", () => {
  const settled: BerthEvent = { type: "settled", outcome: { kind: "unused", message: "" } };
  const action = (now: number, ...events: BerthEvent[]) =>
    verdict([registered, ...idle, { type: "pod-gone" }, ...events], { now }).action;
  expect(action(21 * SECOND, settled, unregistered)).toBe("forget");
  expect(action(20 * SECOND, settled, unregistered)).toBe("clean-up");
  expect([action(MINUTE, settled), action(MINUTE, unregistered)]).toEqual(["clean-up", "clean-up"]);
});

test("a refused removal is asked again after 30 s, or once the job has completed", () => {
  const refused: BerthEvent[] = [registered, ...busy, { type: "removal-refused" }];
  expect([29, 30].map((seconds) => isRemovalOnHold(berthAfter(refused), seconds * SECOND))).toEqual([true, false]);
  expect(isRemovalOnHold(berthAfter([...refused, completed()]), 0)).toBe(false);
});
