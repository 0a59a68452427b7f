import { expect, test } from "vitest";
import { Step } from "./step.ts";

const block = (...lines) => lines.map((line) => `2030-01-02T03:04:05.1234567Z ${line}\n`).join("");

function followedStep() {
  const shown = [];
  return { shown, step: new Step((lines) => shown.push(...lines)) };
}

test("live lines stand for the log until its upload is complete, and a follower sees each line once", () => {
  const { step, shown } = followedStep();
  step.preview(["one", "three"], 1);
  step.upload(block("one", "two"));
  expect(step.output).toBe("one\nthree\n");
  step.upload(block("three", "four"));
  step.preview(["four"], 4);
  step.seal(4);
  expect(step.output).toBe("one\ntwo\nthree\nfour\n");
  expect(shown).toEqual(["one", "three", "two", "four"]);
});

test("the output leaves out the runner's own lines, and the exit code is read from them", () => {
  const { step } = followedStep();
  step.upload(
    block("##[group]Run make", "with:\n  a: b", "##[endgroup]", "##[group]Mine", "built", "", "##[endgroup]"),
  );
  step.upload(block("##[error]Process completed with exit code 3."));
  step.seal(9);
  expect(step).toMatchObject({ output: "built\n\n", exitCode: 3, lostLines: 0 });
});

test("lines that were never uploaded are counted", () => {
  const { step } = followedStep();
  step.upload(block("last"));
  step.seal(100);
  expect(step.lostLines).toBe(99);
});
