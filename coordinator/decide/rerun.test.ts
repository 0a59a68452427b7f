import { expect, test } from "vitest";
import { decideRerun, type RunJob } from "./rerun.ts";

const job = (name: string, conclusion: string, runner = name, run_attempt = 1): RunJob => ({
  id: 1,
  name,
  conclusion,
  run_attempt,
  runner_name: runner,
});

function decide(jobs: RunJob[], lost: string[], { conclusion = "failure", run_attempt = 1, limit = 1 } = {}) {
  const decision = decideRerun({ conclusion, run_attempt }, jobs, new Set(lost), limit);
  return decision.action === "drop" ? "drop" : [decision.action, ...decision.jobs.map(({ name }) => name)];
}

test("lost jobs are re-run together if nothing else failed, and otherwise one at a time", () => {
  const jobs = [job("a", "failure"), job("b", "failure"), job("c", "success"), job("d", "skipped")];
  expect(decide(jobs, ["a", "b"])).toEqual(["failed-jobs", "a", "b"]);
  expect(decide([...jobs, job("flaky", "failure")], ["a", "b"])).toEqual(["one-job", "a"]);
});

test("a cancelled run is not re-run, nor a job that did not fail on a lost runner", () => {
  expect(decide([job("a", "failure")], ["a"], { conclusion: "cancelled" })).toBe("drop");
  expect(decide([job("a", "success"), job("b", "failure")], ["a"])).toBe("drop");
});

test("a re-run that has been made is not repeated, and a job is re-run at most the pool's number of times", () => {
  const jobs = [job("a", "failure", "first"), job("a", "failure", "second", 2)];
  expect(decide(jobs, ["first"], { run_attempt: 2, limit: 5 })).toBe("drop");
  expect(decide(jobs, ["second"], { run_attempt: 2, limit: 1 })).toBe("drop");
  expect(decide(jobs, ["second"], { run_attempt: 2, limit: 2 })).toEqual(["failed-jobs", "a"]);
});

test("a lost job that a later attempt only lists again still has its re-run", () => {
  const jobs = [job("a", "failure"), job("a", "failure", "a", 2)];
  expect(decide(jobs, ["a"], { run_attempt: 2 })).toEqual(["failed-jobs", "a"]);
});
