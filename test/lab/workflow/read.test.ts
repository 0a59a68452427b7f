import { expect, test } from "vitest";
import { eventFor } from "./event.ts";
import { parseWorkflow } from "./read.ts";
import { workOf } from "./spec.ts";

const WORKFLOW = `on: push
env: { A: 1, B: top }
defaults: { run: { shell: bash, working-directory: src } }
jobs:
  build:
    runs-on: [linux, large]
    env: { B: job, C: }
    defaults: { run: { shell: sh } }
    container: node:24
    services:
      db: { image: postgres, ports: [5432] }
    steps:
      - run: |
          cat <<END
          \${{ github.sha }}
          END
        continue-on-error: true
        timeout-minutes: 0.5
      - uses: ./local
        if: \${{ always() }}
        with: { deep: true }
      - { run: sleep 1, background: true, if: false }
`;

const read = (text) => parseWorkflow({ file: "dir/ci.yml", text });
const work = async (text) => read(text).then(({ root, jobs }) => workOf(root, jobs.build));

test("a job's work has its defaults resolved, its values as text, and its expressions as written", async () => {
  expect(await work(WORKFLOW)).toEqual({
    env: [
      { A: "1", B: "top" },
      { B: "job", C: "" },
    ],
    container: "node:24",
    services: { db: { image: "postgres", ports: ["5432"] } },
    steps: [
      {
        run: "cat <<END\n${{ github.sha }}\nEND\n",
        shell: "sh",
        workingDirectory: "src",
        continueOnError: true,
        timeoutMinutes: 0.5,
      },
      { uses: "./local", if: "${{ always() }}", with: { deep: "true" } },
      { run: "sleep 1", shell: "sh", workingDirectory: "src", background: true, if: "false" },
    ],
  });
});

test("CRLF and a byte order mark change nothing", async () => {
  expect(await work(`\uFEFF${WORKFLOW.replaceAll("\n", "\r\n")}`)).toEqual(await work(WORKFLOW));
});

test("an env value keeps the digits that were written", async () => {
  expect((await work(WORKFLOW.replace("A: 1", "A: 12345678901234567890"))).env[0].A).toBe("12345678901234567890");
});

test.each([
  ["github.sha", "gihtub.sha", "dir/ci.yml:15: Unrecognized named-value: 'gihtub'"],
  ["container: node:24", "if: secrets.A", "dir/ci.yml:9: Unrecognized named-value: 'secrets'"],
  ["container:", "contianer:", "dir/ci.yml:9: Unexpected value 'contianer'"],
  ["    container", "\tcontainer", /^dir\/ci.yml:9: Tabs are not allowed as indentation$/m],
  ["jobs:", "jobs:\n  x: { runs-on: a, needs: biuld }", "dir/ci.yml:5: Job 'x' depends on unknown job 'biuld'"],
  ["jobs:", "jobs:\n  x: { runs-on: a, needs: x }", "dir/ci.yml:5: Job 'x' depends on job 'x' which creates a cycle"],
  ["jobs:", "jobs:\n  x: { runs-on: a }", "dir/ci.yml:5: jobs.x: a job needs steps"],
  [
    "jobs:",
    "jobs:\n  x:\n    uses: ./.github/workflows/x.yml",
    "dir/ci.yml:6: jobs.x.uses: the lab has no reusable workflows",
  ],
  ["if: false }", "if: false }\n      - wait-all: true", "dir/ci.yml:23: jobs.build.steps.3.wait-all: the lab has"],
  [WORKFLOW, "", "dir/ci.yml:1: the file is empty"],
])("refusal %#, which names the file and line", async (from, to, message) => {
  await expect(read(WORKFLOW.replace(from, () => to))).rejects.toThrow(message);
});

const DISPATCH = WORKFLOW.replace(
  "on: push",
  `on:
  workflow_dispatch:
    inputs:
      target: { required: true }
      dry: { type: boolean, default: true }
      count: { type: number, default: 3 }
      size: { type: choice, options: [small, large] }
      note: {}`,
);

test("a workflow with workflow_dispatch runs manually, with typed inputs and their defaults", async () => {
  expect(eventFor(await read(DISPATCH), { target: "prod", dry: "false" })).toEqual({
    name: "workflow_dispatch",
    inputs: { target: "prod", dry: false, count: 3, size: "small", note: "" },
  });
  expect(eventFor(await read(WORKFLOW), {})).toEqual({ name: "push", inputs: {} });
});

test.each([
  [{}, "dir/ci.yml:4: the input target is required; pass --input target=VALUE"],
  [{ target: "a", dry: "maybe" }, "dir/ci.yml:5: the input dry must be true or false"],
  [{ target: "a", count: "many" }, "dir/ci.yml:6: the input count must be a number"],
  [{ target: "a", size: "huge" }, "dir/ci.yml:7: the input size must be one of small, large"],
  [{ tagret: "a" }, "workflow_dispatch has no input tagret"],
])("the inputs %o are refused", async (given, message) => {
  const workflow = await read(DISPATCH);
  expect(() => eventFor(workflow, given)).toThrow(message);
});
