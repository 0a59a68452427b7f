import { getEventListeners } from "node:events";
import { expect, test } from "vitest";
import { childController } from "./abort.ts";

test("a child ends with its parent, also one that had ended before", () => {
  const parent = childController();
  const early = childController(parent.signal);
  parent.abort();
  expect([early.signal.aborted, childController(parent.signal).signal.aborted]).toEqual([true, true]);
});

test("a child that has ended leaves nothing on its parent", () => {
  const parent = childController();
  childController(parent.signal).abort();
  expect([parent.signal.aborted, getEventListeners(parent.signal, "abort")]).toEqual([false, []]);
});
