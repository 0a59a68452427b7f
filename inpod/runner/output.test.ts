import { expect, test } from "vitest";
import { RunnerOutput } from "./output.ts";

const AT = "2030-01-01 00:00:00Z: ";
const LISTENING = `${AT}Listening for Jobs\r`;
const RUNNING = `${AT}Running job: a`;
const COMPLETED = `${AT}Job a completed with result: Failed`;
const RETRY = "Runner listener exit with retryable error, re-launch runner in 5 seconds.";

test.for<[string, string[], number | string, number, string]>([
  ["a failed job", [LISTENING, RUNNING, COMPLETED], 0, 0, ""],
  ["no job", [LISTENING], 0, 0, ""],
  [
    "a hidden crash",
    [LISTENING, RUNNING, "Exiting with unknown error code: 134"],
    0,
    1,
    "exited with 134 in the middle of its job",
  ],
  [
    "a hidden crash on Windows",
    [LISTENING, '"Exiting with unknown error code: -1"'],
    0,
    1,
    "exited with -1 before any job",
  ],
  [
    "a refused registration",
    ["invalid_client", "Runner listener exit with terminated error, stop"],
    0,
    1,
    "exited with 1 before any job: invalid_client",
  ],
  [
    "a job that only names the marker",
    [LISTENING, `${AT}Running job: Job a completed with result: x`, `[WORKER] ${COMPLETED}`],
    0,
    1,
    "in the middle",
  ],
  [
    "an error with diagnostics",
    [
      "An error occurred: Not configured.",
      "[RUNNER 2030-01-01 00:00:00Z ERR  Listener] Exception: Not configured.",
      "[RUNNER 2030-01-01 00:00:00Z ERR  Listener]    at Program.Main() in Program.cs:line 1",
      "Runner listener exit with terminated error, stop",
    ],
    0,
    1,
    "exited with 1 before any job: An error occurred: Not configured.",
  ],
  [
    "an abort of .NET",
    [
      "Process terminated. Couldn't find a valid ICU package",
      "   at System.Environment.FailFast(System.String)",
      "   --- End of inner exception stack trace ---",
      "Exiting with unknown error code: 134",
      '/home/runner/run-helper.sh: line 36:    72 Aborted                 "$DIR"/bin/Runner.Listener run $*',
    ],
    0,
    1,
    "exited with 134 before any job: Process terminated. Couldn't find a valid ICU package",
  ],
  ["an outdated runner", [LISTENING], 7, 7, "refuses this version"],
  ["a command that is no runner", [], 0, 1, "before any job"],
])("the runner's real end is known after %s", ([, lines, exit, code, message]) => {
  const output = new RunnerOutput(() => undefined);
  for (const line of lines) output.read(line);
  expect(output.ending(exit)).toEqual({ code, message: expect.stringContaining(message) });
});

test("a job whose worker was killed is not done, though the listener announces it as completed", () => {
  const output = new RunnerOutput(() => 137);
  expect([LISTENING, RUNNING, COMPLETED].map((line) => output.read(line))).toEqual(["idle", "busy", undefined]);
  expect(output.ending(0)).toEqual({
    code: 1,
    message:
      "the runner's worker exited with 137 in the middle of its job, as when it is out of memory; see runner.resources",
  });
});

test("a listener may be started again only before its job", () => {
  const output = new RunnerOutput(() => undefined);
  const inVain = [RETRY, LISTENING, RUNNING, RETRY].map((line) => {
    output.read(line);
    return output.restartsInVain;
  });
  expect(inVain).toEqual([false, false, false, true]);
  expect(output.ending(130).message).toBe("the runner exited with 2 in the middle of its job");
});
