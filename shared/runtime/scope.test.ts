import { getEventListeners } from "node:events";
import { expect, test } from "vitest";
import { childScope } from "./scope.ts";

test("a child ends with its parent, also one that had ended before", () => {
  const parent = childScope();
  const early = childScope(parent.signal);
  parent.abort();
  expect([early.signal.aborted, childScope(parent.signal).signal.aborted]).toEqual([true, true]);
});

test("a child that has ended leaves nothing on its parent", () => {
  const parent = childScope();
  childScope(parent.signal).abort();
  expect([parent.signal.aborted, getEventListeners(parent.signal, "abort")]).toEqual([false, []]);
});
