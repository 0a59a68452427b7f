import { expect, test } from "vitest";
import { SECOND } from "../../shared/runtime/time.ts";
import { isLost, nodeAfter, observeNode } from "./node.ts";

const node = (status: string) => ({ metadata: { name: "n1" }, status: { conditions: [{ type: "Ready", status }] } });

test("a node is lost once it is deleted, or has been down for 20 s and has no agent", () => {
  const down = observeNode(observeNode(undefined, node("Unknown"), 0), node("Unknown"), 15 * SECOND);
  expect(isLost(undefined, true, 0)).toBe(true);
  expect([isLost(down, false, 20 * SECOND), isLost(down, false, 21 * SECOND)]).toEqual([false, true]);
  expect(isLost(down, true, 21 * SECOND)).toBe(false);
  expect(isLost(observeNode(down, node("True"), 21 * SECOND), false, 60 * SECOND)).toBe(false);
});

test("pauses of a node's starts double up to 5 s while they follow each other, and begin again after a calm second", () => {
  let state = observeNode(undefined, node("True"), 0);
  const pauseAfter = (calmMs: number) => {
    const now = (state.startBackoff?.until ?? 0) + calmMs;
    state = nodeAfter(state, "room-taken", now);
    return (state.startBackoff?.until ?? 0) - now;
  };
  expect([0, 0, 0, 0, 0, 0, 0, 0].map(pauseAfter)).toEqual([100, 200, 400, 800, 1600, 3200, 5000, 5000]);
  expect([-1, SECOND].map(pauseAfter)).toEqual([1, 100]);
});
