import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { openScaleSet } from "../github/client.ts";
import { type Job, startGitHub } from "../github/index.ts";
import { installRunner } from "./install.ts";
import { splitCommandLine } from "./process.ts";
import type { Env, Work } from "./protocol.ts";

vi.setConfig({ testTimeout: 30_000 });
const until = (check: () => unknown) => vi.waitUntil(check, { timeout: 20_000 });

/** Records each request. A step's env tells it to fail or to hang; RESPONSE is its answer to prepare_job. */
const HOOK = `
const fs = require("fs");
const line = fs.readFileSync(0, "utf8");
fs.appendFileSync(__dirname + "/requests", line);
const { command, responseFile, args } = JSON.parse(line);
if (fs.readFileSync(responseFile, "utf8") !== "") process.exit(99);
if (command === "prepare_job") fs.writeFileSync(responseFile, process.env.RESPONSE);
const env = args.environmentVariables ?? {};
if (env.ADD) fs.appendFileSync(process.env.GITHUB_PATH, env.ADD + "\\n");
if (env.HANG) { console.log("hanging"); setTimeout(() => {}, 60000); }
process.exitCode = Number(env.EXIT ?? 0);
`;

async function arrange(work?: Work) {
  const root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "runner-test-")));
  const github = await startGitHub();
  onTestFinished(async () => {
    await github.close();
    fs.rmSync(root, { recursive: true, force: true });
  });
  await installRunner(root);
  fs.mkdirSync(join(root, "externals/node20/bin"), { recursive: true });
  fs.symlinkSync(process.env.LAB_NODE20 ?? process.execPath, join(root, "externals/node20/bin/node"));
  fs.writeFileSync(join(root, "hook.js"), HOOK);
  fs.writeFileSync(join(root, "job-hook.sh"), 'echo "beside the runner:$SHARED"; echo FROM_HOOK=1 >> $GITHUB_ENV');
  const pool = await openScaleSet(github, "pool");
  const job = github.queue({ labels: [work ? "pool" : "elsewhere"], name: "build", ...work });
  if (work) await pool.receive();
  const jit = await pool.jit("r1");

  function launch(env: Env = {}, program = "run.sh") {
    const child = spawn(join(root, program), {
      env: {
        PATH: "/usr/bin:/bin",
        RUNNER_ALLOW_RUNASROOT: "1",
        RUNNER_MANUALLY_TRAP_SIG: "1",
        ACTIONS_RUNNER_INPUT_JITCONFIG: jit,
        ...env,
      },
    });
    onTestFinished(() => void child.kill());
    const runner = { child, stdout: "", exitCode: once(child, "close").then(([code]) => code) };
    child.stdout.on("data", (data) => (runner.stdout += data));
    return runner;
  }
  const jobHooks = {
    ACTIONS_RUNNER_HOOK_JOB_STARTED: join(root, "job-hook.sh"),
    ACTIONS_RUNNER_HOOK_JOB_COMPLETED: join(root, "job-hook.sh"),
  };
  const hooks = (response: object = { isAlpine: false }) => ({
    ...jobHooks,
    ACTIONS_RUNNER_CONTAINER_HOOKS: join(root, "hook.js"),
    RESPONSE: JSON.stringify(response),
  });
  const requests = () =>
    fs
      .readFileSync(join(root, "requests"), "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
  return { root, github, job, launch, jobHooks, hooks, requests };
}

const results = (job: Job) => job.steps.map(({ name, result }) => `${name}: ${result}`);

test("steps run in order under their conditions, and the runner exits 0 whatever the result", async () => {
  const { job, launch, jobHooks, root } = await arrange({
    env: { SHARED: "job" },
    steps: [
      { name: "write", run: "printf 'TEXT<<E\\na\\nb\\nE\\n' >> $GITHUB_ENV; echo x=1 >> $GITHUB_OUTPUT" },
      { name: "read", run: 'echo "$SHARED $FROM_HOOK $TEXT [$ACTIONS_RUNNER_INPUT_JITCONFIG]" > /dev/stderr' },
      { name: "commands", run: "echo ::add-mask::hush; echo a::b hush; echo ::set-output name=y::2 >&2" },
      { name: "slow", run: "exec sleep 20", timeoutMinutes: 0.002, continueOnError: true },
      { name: "fail", run: "false | true", shell: "bash" },
      { name: "skip", run: "true" },
      { name: "rescue", run: "true", if: "failure()" },
    ],
  });
  const runner = launch(jobHooks);
  expect(await runner.exitCode).toBe(0);
  expect(runner.stdout).toMatch(
    /Listening for Jobs\n.*Z: Running job: build\n.*Job build completed with result: Failed/,
  );
  expect(results(job).join(", ")).toBe(
    "Set up job: succeeded, Set up runner: succeeded, write: succeeded, read: succeeded, commands: succeeded, " +
      "slow: succeeded, fail: failed, skip: skipped, rescue: succeeded, Complete runner: succeeded",
  );
  expect(job.step("Set up runner").output).toBe("beside the runner:\n");
  expect(job.step("write").outputs).toEqual({ x: "1" });
  expect(job.step("read").output).toBe("job 1 a\nb []\n");
  expect(job.step("commands")).toMatchObject({ output: "a::b ***\n", outputs: { y: "2" } });
  expect(job.step("slow").outcome).toBe("failed");
  expect(fs.existsSync(join(root, ".credentials"))).toBe(false);
});

test("long output is counted and hashed whole, and kept in part", async () => {
  const size = 20_000_000;
  const { job, launch } = await arrange({ steps: [{ id: "big", run: `head -c ${size} /dev/zero` }] });
  await launch().exitCode;
  const { bytes, sha256, log } = job.step("big");
  expect([bytes, sha256]).toEqual([size, createHash("sha256").update(Buffer.alloc(size)).digest("hex")]);
  expect(log.length).toBeLessThan(300_000);
});

test("a local composite action, written by an earlier step, calls a downloaded one with a post stage", async () => {
  const composite = `
inputs: { who: { default: nobody } }
outputs: { said: { value: "$\{{ steps.js.outputs.said }}" } }
runs: { using: composite, steps: [{ id: js, uses: acme/greet@v1, with: { who: "$\{{ inputs.who }}" } }] }`;
  const { job, launch } = await arrange({
    actions: {
      "acme/greet@v1": {
        "action.yml": "runs: { using: node20, main: main.js, post: post.js }",
        "main.js": "console.log(`::set-output name=said::hi ${process.env.INPUT_WHO}\\n::save-state name=n::7`)",
        "post.js": "console.log(process.env.STATE_n)",
      },
    },
    steps: [
      { run: `mkdir x; echo '${composite.replaceAll("${{", () => "$''{{")}' > x/action.yml` },
      { id: "local", uses: "./x", with: { who: "you" } },
    ],
  });
  await launch().exitCode;
  expect(job.step("local").outputs).toEqual({ said: "hi you" });
  expect(job.step("Post Run acme/greet@v1").output).toBe("7\n");
});

test("the container hook gets what the real runner sends", async () => {
  const { job, launch, hooks, requests, root } = await arrange({
    container: { image: "docker://lab.test/job:1", options: "--cpus 1", volumes: ["data:/data:ro"] },
    services: { db: { image: "postgres", ports: ["5432"], credentials: { username: "u", password: "p" } } },
    actions: {
      "a/js@v1": { "action.yml": "runs: { using: node24, main: m.js }" },
      "a/built@v1": { "action.yml": "runs: { using: docker, image: Dockerfile, args: [a b, ''] }" },
    },
    steps: [
      { run: "true", env: { ADD: "/older" } },
      { run: "true", env: { ADD: "/newer" } },
      { uses: "a/js@v1" },
      { uses: "a/built@v1" },
      { id: "image", uses: "docker://alpine", with: { args: 'echo  "x y"' }, env: { EXIT: "3" } },
    ],
  });
  await launch(hooks({ state: { k: 1 }, isAlpine: true, context: { services: [{ ports: { 5432: "15432" } }] } }))
    .exitCode;
  const [prepare, script, , js, built, image, cleanup] = requests();

  expect(prepare).toMatchObject({ command: "prepare_job", state: null });
  expect(prepare.args.container).toMatchObject({
    image: "lab.test/job:1",
    entryPoint: null,
    createOptions: "--cpus 1",
    workingDirectory: "/__w/shop/shop",
    environmentVariables: { HOME: "/github/home" },
    userMountVolumes: [{ sourceVolumePath: "data", targetVolumePath: "/data", readOnly: true }],
  });
  expect(prepare.args.container.systemMountVolumes.map((mount: any) => mount.targetVolumePath).join(" ")).toBe(
    "/var/run/docker.sock /__w /__e /__w/_temp /__w/_actions /__w/_tool /github/home /github/workflow",
  );
  expect(JSON.stringify(prepare.args.services)).not.toContain("db");
  expect(script).toMatchObject({
    state: { k: 1 },
    args: { entryPoint: "sh", entryPointArgs: ["-e", expect.any(String)] },
  });
  expect(script.args.environmentVariables.GITHUB_EVENT_PATH).toBe("/github/workflow/event.json");
  expect(js.args).toMatchObject({
    entryPoint: "/__e/node24_alpine/bin/node",
    entryPointArgs: ["/__w/_actions/a/js/v1/m.js"],
    prependPath: ["/newer", "/older"],
  });
  expect(built.args).toMatchObject({
    image: null,
    dockerfile: join(root, "_work/_actions/a/built/v1/Dockerfile"),
    entryPointArgs: ['"a', 'b"', '""'],
  });
  expect(image.args).toMatchObject({ image: "alpine", entryPointArgs: ["echo", '"x', 'y"'] });
  expect(cleanup).toMatchObject({ command: "cleanup_job", args: {} });
  expect(job.step("image")).toMatchObject({ result: "failed", hookCalls: [{ exitCode: 3, ms: expect.any(Number) }] });
  expect(job.log).toContain('job.services.db.ports: {"5432":"15432"}');
});

test("a response without isAlpine fails the job, and later calls get no state", async () => {
  const { job, launch, hooks, requests } = await arrange({
    container: { image: "job" },
    steps: [{ run: "true" }, { run: "true", if: "always()" }],
  });
  await launch(hooks({ state: { k: 1 } })).exitCode;
  expect(job.step("Initialize containers").log).toContain("isAlpine");
  expect(requests().map(({ state }) => state)).toEqual([null, null, null]);
});

const HANGING: Work = {
  container: { image: "job" },
  steps: [
    { name: "hang", run: "true", env: { HANG: "1" } },
    { name: "last", run: "true", if: "always()" },
  ],
};

test("cancellation interrupts the hook, and the closing steps still run", async () => {
  const { github, job, launch, hooks } = await arrange(HANGING);
  const runner = launch({ ...hooks(), ACTIONS_RUNNER_RETURN_JOB_RESULT_FOR_HOSTED: "true" }, "bin/Runner.Listener");
  await until(() => job.log.includes("hanging"));
  github.cancel(job);
  expect([await runner.exitCode, job.result]).toEqual([103, "canceled"]);
  expect(job.step("hang").hookCalls).toMatchObject([{ signal: "SIGINT" }]);
  expect(results(job).slice(-3)).toEqual([
    "last: succeeded",
    "Stop containers: succeeded",
    "Complete runner: succeeded",
  ]);
});

test("SIGTERM fails the job, skips all closing steps and gives 143", async () => {
  const { job, launch, hooks } = await arrange(HANGING);
  const runner = launch(hooks());
  await until(() => job.log.includes("hanging"));
  runner.child.kill("SIGTERM");
  expect([await runner.exitCode, job.result]).toEqual([143, "failed"]);
  expect(results(job).slice(-3)).toEqual(["last: skipped", "Stop containers: skipped", "Complete runner: skipped"]);
});

test.each([
  ["run.sh", "1", 7],
  ["run.sh", "true", 0],
  ["bin/Runner.Listener", "true", 7],
  ["bin/Runner.Listener", "", 1],
])("an outdated %s with the switch at '%s' exits %i", async (program, value, expected) => {
  const { launch } = await arrange();
  const env = { LAB_RUNNER_VERSION: "2.99.0", ACTIONS_RUNNER_RETURN_VERSION_DEPRECATED_EXIT_CODE: value };
  const runner = launch(env, program);
  expect(await runner.exitCode).toBe(expected);
  expect(runner.stdout).toContain("Listening for Jobs");
});

test("a removed runner exits 0 while polling, and 1 before connecting", async () => {
  const { github, launch } = await arrange();
  const runner = launch({}, "bin/Runner.Listener");
  await until(() => github.runner("r1").state === "idle");
  github.removeRunner("r1");
  expect(await runner.exitCode).toBe(0);
  expect(await launch({}, "bin/Runner.Listener").exitCode).toBe(1);
});

test("run.sh restarts a listener that exits 2, and hides the conflict that follows", async () => {
  const { github, launch } = await arrange();
  const runner = launch({ LAB_RUNNER_RESTART_SECONDS: "0" });
  await until(() => github.runner("r1").state === "idle");
  github.crashRunner("r1", 2);
  expect(await runner.exitCode).toBe(0);
  expect(runner.stdout).toMatch(/exit with 2[^]*exit with Session Conflict/);
  expect(github.reused).toHaveLength(1);
});

test("command lines split by .NET's rules", () => {
  expect(splitCommandLine(String.raw`a  "b c" "" \"d e\f 'g h'`)).toEqual(["a", "b c", "", '"d', "e\\f", "'g", "h'"]);
});
