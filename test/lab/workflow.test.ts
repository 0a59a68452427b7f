import { expect, test } from "vitest";
import { parseWorkflow } from "./workflow.ts";

const WORKFLOW = `on: push
env: { A: 1, B: top }
defaults: { run: { shell: bash, working-directory: src } }
jobs:
  build:
    runs-on: [linux, large]
    env: { B: job }
    defaults: { run: { shell: sh } }
    container: node:24
    services:
      db: { image: postgres, ports: [5432] }
    steps:
      - run: |
          echo one
          echo two
        continue-on-error: true
        timeout-minutes: 0.5
      - uses: ./local
        if: \${{ always() }}
        with: { deep: true }
`;

test("a workflow becomes jobs, with env and defaults resolved", () => {
  expect(parseWorkflow(WORKFLOW, "dir/ci.yml")).toMatchObject([
    {
      name: "build",
      workflow: "ci",
      labels: ["linux", "large"],
      env: { A: "1", B: "job" },
      container: { image: "node:24" },
      services: { db: { image: "postgres", ports: ["5432"] } },
      steps: [
        {
          run: "echo one\necho two\n",
          shell: "sh",
          workingDirectory: "src",
          continueOnError: true,
          timeoutMinutes: 0.5,
        },
        { uses: "./local", shell: undefined, with: { deep: "true" } },
      ],
    },
  ]);
});

test("CRLF and a byte order mark change nothing", () => {
  expect(parseWorkflow(`\uFEFF${WORKFLOW.replaceAll("\n", "\r\n")}`)).toEqual(parseWorkflow(WORKFLOW));
});

test("an env value keeps the digits that were written", () => {
  expect(parseWorkflow(WORKFLOW.replace("A: 1", "A: 12345678901234567890"))[0]!.env!.A).toBe("12345678901234567890");
});

test.each([
  ["echo two", "echo ${{ github.sha }}", "ci.yml: jobs.build.steps[0].run: the lab does not evaluate expressions"],
  ["[linux, large]", "${{ matrix.os }}", "jobs.build.runs-on[0]: the lab does not evaluate expressions"],
  ["error: true", "error: ${{ true }}", "steps[0].continue-on-error: the lab does not evaluate expressions"],
  ["container: node:24", "needs: other", "jobs.build.needs: the lab queues all jobs at once"],
  ["container:", "contianer:", 'jobs.build: Unrecognized key: "contianer"'],
  ["uses: ./local", "name: nothing", "jobs.build.steps[1]: a step needs either `run` or `uses`"],
  [WORKFLOW, "", "a workflow needs jobs"],
])("refusal %#, which names the place", (from, to, message) => {
  const source = WORKFLOW.replace(from, () => to);
  expect(() => parseWorkflow(source, "ci.yml")).toThrow(message);
});
