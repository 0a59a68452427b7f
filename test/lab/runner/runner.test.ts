import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { openScaleSet } from "../github/client.ts";
import { type Job, startGitHub, type Work } from "../github/index.ts";
import { installRunner } from "./install.ts";
import { splitCommandLine } from "./process.ts";
import type { Env } from "./protocol.ts";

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
  function diagnostics(host: string) {
    const file = fs.readdirSync(join(root, "_diag")).find((name) => name.startsWith(`${host}_`));
    return fs.readFileSync(join(root, "_diag", file!), "utf8");
  }
  return { diagnostics, root, github, job, launch, jobHooks, hooks, requests };
}

const HOOK_FAILURE = {
  level: "failure",
  message: expect.stringContaining("contact your self hosted runner administrator"),
};

const results = (job: Job) => job.steps.map(({ name, result }) => `${name}: ${result}`);

test("steps run in order under their conditions, and the runner exits 0 whatever the result", async () => {
  const { job, launch, jobHooks, root } = await arrange({
    env: { SHARED: "job" },
    outputs: { all: "${{ steps.write.outputs.x }} ${{ steps.commands.outputs.y }} ${{ steps.slow.outcome }}" },
    steps: [
      { id: "write", name: "write", run: "printf 'TEXT<<E\\na\\nb\\nE\\n' >> $GITHUB_ENV; echo x=1 >> $GITHUB_OUTPUT" },
      { name: "read", run: 'echo "$SHARED $FROM_HOOK $TEXT [$ACTIONS_RUNNER_INPUT_JITCONFIG]" > /dev/stderr' },
      {
        id: "commands",
        name: "commands",
        run: "echo ::add-mask::hush; echo a::b hush; echo ::set-output name=y::2 >&2",
      },
      { id: "slow", name: "slow", run: "exec sleep 20", timeoutMinutes: 0.002, continueOnError: true },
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
      "slow: succeeded, fail: failed, skip: skipped, rescue: succeeded, Complete runner: succeeded, Complete job: succeeded",
  );
  expect(job.step("Set up runner").output).toMatch(/^beside the runner:$/m);
  expect(job.outputs).toEqual({ all: "1 2 failure" });
  expect(job.step("read").output).toBe("job 1 a\nb []\n");
  expect(job.step("commands").output).toBe("a::b ***\n");
  expect(job.step("slow").log).toContain("The action 'slow' has timed out");
  expect(job.firstStepAt).toBe(job.step("write").startedAt);
  expect(fs.existsSync(join(root, ".credentials"))).toBe(false);
});

test("long output is counted and hashed whole, and kept in part", async () => {
  const size = 20_000_000;
  const line = "x".repeat(99);
  const { job, launch } = await arrange({ steps: [{ id: "big", run: `yes ${line} | head -c ${size}` }] });
  await launch().exitCode;
  const { bytes, sha256, log } = job.step("big");
  expect([bytes, sha256]).toEqual([
    size,
    createHash("sha256")
      .update(Buffer.alloc(size, `${line}\n`))
      .digest("hex"),
  ]);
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
    outputs: { said: "${{ steps.local.outputs.said }}" },
    steps: [
      { run: `mkdir x; echo '${composite.replaceAll("${{", () => "$''{{")}' > x/action.yml` },
      { id: "local", uses: "./x", with: { who: "you" } },
    ],
  });
  await launch().exitCode;
  expect(job.outputs).toEqual({ said: "hi you" });
  expect(job.step("Post Run acme/greet@v1").output).toBe("Post job cleanup.\n7\n");
});

test("the container hook gets what the real runner sends", async () => {
  const { job, launch, hooks, requests, root } = await arrange({
    container: { image: "docker://lab.test/job:1", options: "--cpus 1", volumes: ["data:/data:ro", "/anonymous"] },
    services: { db: { image: "postgres", ports: ["5432"], credentials: { username: "user", password: "word" } } },
    actions: {
      "a/js@v1": { "action.yml": "runs: { using: node24, main: m.js }" },
      "a/built@v1": { "action.yml": "runs: { using: docker, image: Dockerfile, args: [a b, '', \"c\\n  d\"] }" },
    },
    steps: [
      { run: "true", env: { ADD: "/older", PORT: "${{ job.services.db.ports[5432] }}" } },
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
    userMountVolumes: [
      { sourceVolumePath: "data", targetVolumePath: "/data", readOnly: true },
      { sourceVolumePath: null, targetVolumePath: "/anonymous" },
    ],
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
    entryPointArgs: ['"a', 'b"', '""', '"c', 'd"'],
  });
  expect(image.args).toMatchObject({ image: "alpine", entryPointArgs: ["echo", '"x', 'y"'] });
  expect(cleanup).toMatchObject({ command: "cleanup_job", args: {} });
  expect(job.step("image")).toMatchObject({ result: "failed", exitCode: 3 });
  expect(script.args.environmentVariables.PORT).toBe("15432");
});

test("a response without isAlpine fails the job, and later calls get no state", async () => {
  const { job, launch, hooks, requests, diagnostics } = await arrange({
    container: { image: "job" },
    steps: [{ run: "true" }, { run: "true", if: "always()" }],
  });
  await launch(hooks({ state: { k: 1 } })).exitCode;
  expect(job.annotations).toEqual([HOOK_FAILURE]);
  expect(diagnostics("Worker")).toContain("isAlpine");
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
  const { github, job, launch, hooks, diagnostics } = await arrange(HANGING);
  const runner = launch({ ...hooks(), ACTIONS_RUNNER_RETURN_JOB_RESULT_FOR_HOSTED: "true" }, "bin/Runner.Listener");
  await until(() => job.log.includes("hanging"));
  github.cancel(job);
  expect([await runner.exitCode, job.result]).toEqual([103, "canceled"]);
  expect([job.step("hang").result, job.annotations]).toEqual(["failed", [HOOK_FAILURE]]);
  expect(diagnostics("Worker")).toContain("INFO StepsRunner] Cancel current running step.");
  expect(results(job).slice(-4, -1)).toEqual([
    "last: succeeded",
    "Stop containers: succeeded",
    "Complete runner: succeeded",
  ]);
});

test("a step in a container that times out shows only the hook's failure", async () => {
  const { job, launch, hooks } = await arrange({
    container: "job",
    steps: [{ run: "true", env: { HANG: "1" }, timeoutMinutes: 0.005 }],
  });
  await launch(hooks()).exitCode;
  expect([job.result, job.annotations]).toEqual(["failed", [HOOK_FAILURE]]);
});

test("a container hook may be a shell script, which bash runs with errexit and pipefail", async () => {
  const { job, launch, root } = await arrange({ steps: [{ id: "s", uses: "docker://image" }] });
  fs.writeFileSync(join(root, "hook.sh"), "grep -o run_container_step; (exit 5) | true; echo not reached");
  await launch({ ACTIONS_RUNNER_CONTAINER_HOOKS: join(root, "hook.sh") }).exitCode;
  expect(job.step("s")).toMatchObject({ output: "run_container_step\n", exitCode: 5 });
});

test("expressions are evaluated in env, containers, conditions, scripts and outputs", async () => {
  const { job, launch, hooks, requests } = await arrange({
    contexts: {
      matrix: { word: "it's", services: { cache: { image: "redis" }, none: "" } },
      github: { ref: "refs/tags/v1" },
    },
    secrets: { KEY: "hush-hush" },
    env: [{ A: "${{ matrix.word }}" }, "${{ fromJSON('{\"B\": 2}') }}"],
    services: "${{ matrix.services }}",
    outputs: { word: "${{ env.A }}", secret: "${{ secrets.KEY }}" },
    steps: [
      { id: "s", if: "env.B == 2", run: "echo '{a}' '${{ github.ref }}' \"$A\" '${{ secrets.KEY }}' ${{ '}}' }}" },
      { id: "never", if: "${{ matrix.word == 'other' }}", run: "true" },
    ],
  });
  await launch(hooks({})).exitCode;
  expect(job.step("s").output).toBe("{a} refs/tags/v1 it's *** }}\n");
  expect([job.step("never").result, job.outputs]).toEqual(["skipped", { word: "it's" }]);
  expect(requests()[0].args.services).toMatchObject([{ image: "redis" }]);
});

test("the worker logs services as written, with every line of every secret masked", async () => {
  const { launch, hooks, diagnostics } = await arrange({
    secrets: { JSON: '{\n  "key": 1\n}', PASSWORD: "postgres" },
    services: { postgres: { image: "db" }, empty: { image: "" }, computed: "${{ vars.IMAGE }}" },
  });
  await launch(hooks({})).exitCode;
  const logged = diagnostics("Worker");
  expect(logged).toContain("INFO Worker] Job message:\n ***\n");
  expect(logged).toMatch(
    /"jobServiceContainers": \*\*\*\n[^]*"lit": "\*\*\*"[^]*"lit": "empty"[^]*"expr": "vars.IMAGE"/,
  );
  expect(logged).not.toContain("postgres");
});

test("a worker that is killed fails the job, and the listener ends as after any other", async () => {
  const { job, launch, diagnostics } = await arrange({
    steps: [{ run: "grep -qx Runner.Worker /proc/$PPID/comm; kill -9 $PPID" }],
  });
  const runner = launch({}, "bin/Runner.Listener");
  expect([await runner.exitCode, job.result, job.lost]).toEqual([0, "failed", false]);
  expect(runner.stdout).toContain("Job build completed with result: Failed");
  expect(diagnostics("Runner")).toContain(`INFO JobDispatcher] Worker finished for job ${job.jobId}. Code: 137`);
  expect(runner.stdout).not.toContain("JobDispatcher");
});

test("on request, diagnostics go to stdout, with errors even in a good job", async () => {
  const { job, launch } = await arrange({ steps: [{ run: "true" }] });
  const runner = launch({ ACTIONS_RUNNER_PRINT_LOG_TO_STDOUT: "1" });
  await runner.exitCode;
  expect(job.result).toBe("succeeded");
  expect(runner.stdout).toMatch(/^\[RUNNER \S+ \S+Z ERR  BrokerServer\] /m);
  expect(runner.stdout).toMatch(/^\[WORKER \S+ \S+Z INFO StepsRunner\] Starting the step.$/m);
});

test("a failure to start ends in a stack frame on stdout", async () => {
  const { launch } = await arrange();
  const runner = launch(
    { ACTIONS_RUNNER_PRINT_LOG_TO_STDOUT: "1", ACTIONS_RUNNER_INPUT_JITCONFIG: "" },
    "bin/Runner.Listener",
  );
  expect(await runner.exitCode).toBe(1);
  expect(runner.stdout).toMatch(/ERR  Listener\] {4}at .*\n$/);
});

test("SIGTERM fails the job, skips all closing steps and gives 143", async () => {
  const { job, launch, hooks } = await arrange(HANGING);
  const runner = launch(hooks());
  await until(() => job.log.includes("hanging"));
  runner.child.kill("SIGTERM");
  expect([await runner.exitCode, job.result]).toEqual([143, "failed"]);
  expect(results(job).slice(-4, -1)).toEqual(["last: skipped", "Stop containers: skipped", "Complete runner: skipped"]);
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
  const runner = launch({ LAB_RUNNER_RESTART_SECONDS: "0", LAB_RUNNER_RETRY_SECONDS: "0" });
  await until(() => github.runner("r1").state === "idle");
  github.crashRunner("r1");
  expect(await runner.exitCode).toBe(0);
  expect(runner.stdout).toMatch(/exit with 2[^]*exit with Session Conflict/);
  expect(github.reused).toHaveLength(1);
});

test("command lines split by .NET's rules", () => {
  expect(splitCommandLine(String.raw`a  "b c" "" \"d e\f 'g h'`)).toEqual(["a", "b c", "", '"d', "e\\f", "'g", "h'"]);
});
