import { expect, test } from "vitest";
import { RunnerOutput } from "./output.ts";

const AT = "2030-01-01 00:00:00Z: ";
const [LISTENING, RUNNING, COMPLETED] = [
  `${AT}Listening for Jobs\r`,
  `${AT}Running job: a`,
  `${AT}Job a completed with result: Failed`,
];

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
  ["an outdated runner", [LISTENING], 7, 7, "refuses this version"],
  ["a command that is no runner", [], 0, 1, "before any job"],
])("the runner's real end is known after %s", ([, lines, exit, code, message]) => {
  const output = new RunnerOutput();
  for (const line of lines) output.read(line);
  expect(output.ending(exit)).toEqual({ code, message: expect.stringContaining(message) });
});
