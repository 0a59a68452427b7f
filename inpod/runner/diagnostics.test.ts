import { expect, test } from "vitest";
import { cancellationIn, workerCrashIn } from "./diagnostics.ts";

const line = (source: string, text: string) => `[2030-01-01 00:00:00Z INFO ${source}] ${text}\n`;
const START = line("StepsRunner", "Starting the step.");
const CANCEL = line("StepsRunner", "Cancel current running step.");
const BACKGROUND = line("BackgroundStepCoordinator", "Background step 'a': cancellation signalled, sending");

test.for<[string, string, RegExp]>([
  ["a time-out", START, /^the step timed out/],
  ["a cancellation", START + CANCEL, /its job was cancelled/],
  ["a time-out of a step that runs after a cancellation", START + CANCEL + START, /^the step timed out/],
  ["the end of a background step", START + BACKGROUND, /cancelled or timed out/],
  ["a log that cannot be read", "", /cancelled or timed out/],
])("a signal to the hook is explained after %s", ([, log, cause]) => {
  expect(cancellationIn(log)).toMatch(cause);
});

test("a worker has crashed unless it exited with a job's result", () => {
  const logs = [100, 102, 105, 137, 134, 1, -1073741819].map((code) =>
    line("JobDispatcher", `Worker finished for job 1-2-3. Code: ${code}`),
  );
  expect([...logs, ""].map(workerCrashIn)).toEqual([
    undefined,
    undefined,
    undefined,
    137,
    134,
    1,
    -1073741819,
    undefined,
  ]);
});
