import { spawn } from "node:child_process";
import { once } from "node:events";
import { createAppAuth } from "@octokit/auth-app";
import { Octokit } from "@octokit/rest";
import { expect, onTestFinished, test, vi } from "vitest";
import { connect } from "../runner/link.ts";
import { openScaleSet, send } from "./client.ts";
import { Control } from "./control.ts";
import { type GitHubOptions, NEVER, startGitHub } from "./index.ts";

const MINUTE = 60_000;
const labels = ["pool"];
const quiet = { debug() {}, info() {}, warn() {}, error() {} };

async function start(options: GitHubOptions = {}) {
  const github = await startGitHub({ pollHoldMs: 30, ...options });
  onTestFinished(() => github.close());
  return { github, pool: await openScaleSet(github, "pool") };
}

async function startJob(options: GitHubOptions = {}) {
  const { github, pool } = await start(options);
  const job = github.queue({ labels, simulate: { ms: MINUTE } });
  await pool.receive();
  const link = await connect(await pool.jit("r1"));
  const message = (await link.waitForJob())!;
  onTestFinished(() => link.abort());
  return { github, pool, job, link, message };
}

test("capacity caps the total, is silent at 0 and revokes nothing", async () => {
  const { github, pool } = await start();
  for (let n = 0; n < 3; n++) github.queue({ labels });
  expect((await pool.poll(0)).status).toBe(202);
  expect((await pool.receive(2)).statistics.totalAssignedJobs).toBe(2);
  expect((await pool.poll(1)).status).toBe(202);
  expect(github.jobs.map(({ state }) => state)).toEqual(["assigned", "assigned", "queued"]);
});

test("an envelope holds 50 messages, and comes again until it is acknowledged", async () => {
  const { github, pool } = await start();
  for (let n = 0; n < 70; n++) github.queue({ labels });
  const { body } = await pool.poll();
  expect((await pool.poll()).body.messageId).toBe(body.messageId);
  const { messages, statistics } = await pool.receive();
  expect([messages.length, statistics.totalAssignedJobs]).toEqual([50, 70]);
  expect((await pool.poll()).status).toBe(202);
});

test("statistics can lag and stick", async () => {
  const { github, pool } = await start({ statisticsLagMs: MINUTE });
  github.queue({ labels });
  expect((await pool.receive()).statistics.totalAssignedJobs).toBe(0);
  github.advance(MINUTE);
  github.stickStatistics("pool", 3);
  expect(github.statistics("pool").totalAssignedJobs).toBe(4);
});

test("a job that nobody takes is withdrawn, assigned again, and cancelled after a day", async () => {
  let now = Date.now();
  const { github, pool } = await start({ now: () => now });
  const job = github.queue({ labels });
  await pool.receive();
  now += 5 * MINUTE;
  github.tick();
  expect((await pool.receive()).messages).toMatchObject([{ messageType: "JobCompleted", result: "canceled" }]);
  github.advance(1000);
  expect((await pool.receive()).messages).toMatchObject([{ messageType: "JobAssigned" }]);
  expect(job.assignments).toBe(2);
  github.advance(24 * 60 * MINUTE);
  expect(job.result).toBe("canceled");
});

test("GHES assigns only what is acquired, with the queue token", async () => {
  const { github, pool } = await start({ mode: "acquire", acquireLimit: 1 });
  github.queueRun([{ labels }, { labels }]);
  const ids = (await pool.receive()).messages.map((offer) => offer.runnerRequestId);
  expect((await pool.service("POST", `${pool.path}/acquirejobs`, ids)).status).toBe(401);
  const { body } = await pool.service("POST", `${pool.path}/acquirejobs`, ids, pool.session.messageQueueAccessToken);
  expect(body.value).toEqual([ids[0]]);
  expect(github.jobs.map(({ state }) => state)).toEqual(["assigned", "offered"]);
});

test("an abandoned session blocks a new one for a while, and is then unknown", async () => {
  const { github, pool } = await start({ sessionHoldMs: MINUTE });
  const open = () => pool.service("POST", `${pool.path}/sessions`, { ownerName: "next" });
  expect((await open()).status).toBe(409);
  github.advance(MINUTE);
  expect((await open()).status).toBe(200);
  const old = `${pool.path}/sessions/${pool.session.sessionId}`;
  const answers = [await pool.poll(), await pool.service("PATCH", old), await pool.service("DELETE", old)];
  expect(answers.map(({ status }) => status)).toEqual([401, 404, 400]);
});

test("a set that vanishes ends its held poll and returns its jobs", async () => {
  const { github, pool } = await start({ pollHoldMs: MINUTE });
  const job = github.queue({ labels });
  await pool.receive();
  const held = pool.poll();
  await vi.waitUntil(() => github.sessions[0]!.polls.size === 1);
  github.deleteScaleSet("pool");
  expect((await held).body.typeName).toContain("RunnerScaleSetNotFoundException");
  expect(job.state).toBe("queued");
});

test("a lost JIT response leaves a registration, and registrations are limited", async () => {
  const { github, pool } = await start({ registrationLimit: 1 });
  github.faults.lose("generateJit");
  await expect(pool.jit("r1")).rejects.toThrow("fetch failed");
  await expect(pool.jit("r1")).rejects.toThrow("AgentExistsException");
  await expect(pool.jit("r2")).rejects.toThrow("429");
  github.advance(5 * MINUTE);
  expect((await pool.jit("r2")).length).toBeGreaterThan(3000);
});

test("a slow call takes effect late, and a failed one not at all", async () => {
  const { github, pool } = await start();
  github.faults.fail("generateJit", { status: 503, body: "empty" });
  github.faults.hang("generateJit", { ms: 100 });
  await expect(pool.jit("r1")).rejects.toThrow("503");
  const began = performance.now();
  await pool.jit("r1");
  expect(performance.now() - began).toBeGreaterThan(90);
  expect([github.calls.generateJit, github.registrations.length]).toEqual([2, 1]);
});

test("a JIT config serves one connection, and expires", async () => {
  const { github, pool } = await start({ jitValidMs: MINUTE });
  const used = await pool.jit("r1");
  const stale = await pool.jit("r2");
  await (await connect(used)).close();
  await expect(connect(used)).rejects.toMatchObject({ reason: "conflict" });
  github.advance(MINUTE);
  await expect(connect(stale)).rejects.toMatchObject({ reason: "invalid_client" });
  expect(github.reused.map(({ name }) => name)).toEqual(["r1"]);
  expect(github.runners).toHaveLength(2);
});

test("a killed runner cannot be removed, and its job fails when the lease ends", async () => {
  const { github, pool, job, link } = await startJob();
  link.abort();
  const { body } = await pool.service("DELETE", `distributedtask/pools/0/agents/${job.runnerId}`);
  expect(body.typeName).toContain("JobStillRunningException");
  expect(job.state).toBe("running");
  github.settings.leaseMs = 0;
  expect(await job.done).toMatchObject({ result: "failed", lost: true });
  expect(github.runners).toEqual([]);
});

test("a runner that polls keeps its lease, however far the clock moves", async () => {
  const { github, job, link } = await startJob();
  void link.watch(() => {});
  github.advance(60 * MINUTE);
  expect(job.state).toBe("running");
});

test("a runner that falls silent with its connection open loses its job", async () => {
  const { job } = await startJob({ runnerPollHoldMs: 200, runnerPollGapMs: 200, leaseMs: 0 });
  expect(await job.done).toMatchObject({ result: "failed", lost: true });
});

test("a runner that is dismissed learns at its acknowledgement that it has no job, and stays registered", async () => {
  const { github, pool } = await start();
  const link = await connect(await pool.jit("r1"));
  onTestFinished(() => link.abort());
  github.dismissRunner("r1");
  await expect(link.waitForJob()).rejects.toMatchObject({ reason: "AcknowledgeJobNotFound" });
  expect(github.runners).toMatchObject([{ state: "offline" }]);
});

test("GitHub cancels a job that exceeds its time-out", async () => {
  const { github, pool } = await start();
  const job = github.queue({
    labels,
    timeoutMinutes: "${{ matrix.minutes }}",
    contexts: { matrix: { minutes: 0.001 } },
  });
  await pool.receive();
  const link = await connect(await pool.jit("r1"));
  onTestFinished(() => link.abort());
  await link.waitForJob();
  expect(await new Promise((cancelled) => void link.watch(cancelled))).toBe(5 * MINUTE);
  expect(job.log).toContain("exceeded the maximum execution time");
});

test("an App re-runs a job only with the permission, and only once its run is over", async () => {
  const { github, job, link, message } = await startJob();
  const app = github.addApp();
  const client = (auth: object) => new Octokit({ baseUrl: github.url, authStrategy: createAppAuth, auth, log: quiet });
  const where = { owner: "acme", repo: "shop", job_id: job.id };
  const rerun = (auth = app) => client(auth).rest.actions.reRunJobForWorkflowRun(where);

  await expect(rerun({ ...app, privateKey: github.addApp().privateKey })).rejects.toMatchObject({ status: 401 });
  await expect(rerun()).rejects.toThrow("not accessible by integration");
  app.permissions.actions = "write";
  await expect(rerun()).rejects.toThrow("already running");
  github.cancel(job);
  await new Promise((cancelled) => void link.watch(cancelled));
  await link.complete(message, { conclusion: "canceled" });
  expect((await rerun()).status).toBe(201);
  expect(job.rerun?.attempt).toBe(2);
  github.cancel(job.rerun!);
  await expect(rerun()).rejects.toThrow("current attempt");
});

test("the REST limit comes with its headers, and a revoked PAT takes its tokens along", async () => {
  const { github, pool } = await start({ restLimit: 1 });
  const { status, headers } = await send("GET", `${github.url}/orgs/acme/actions/runners`, `token ${github.token}`);
  expect([status, headers.get("x-ratelimit-remaining")]).toEqual([403, "0"]);
  github.revoke(github.token);
  expect((await pool.service("GET", pool.path)).status).toBe(401);
});

test("10,000 jobs over 50 scale sets are assigned, withdrawn and cancelled quickly", async () => {
  const { github } = await start({ reassignDelayMs: 0, capacityMemoryMs: NEVER, pollHoldMs: 0 });
  const pools = await Promise.all(Array.from({ length: 50 }, (_, n) => openScaleSet(github, `pool${n}`)));
  await Promise.all(pools.map((pool) => pool.poll(100)));
  const began = process.cpuUsage();
  for (let n = 0; n < 10_000; n++) github.queue({ labels: [`pool${n % 50}`] });
  expect(github.jobs.filter(({ state }) => state === "assigned")).toHaveLength(5000);
  github.advance(5 * MINUTE);
  for (const job of github.jobs) github.cancel(job);
  expect(github.jobs.every(({ result }) => result === "canceled")).toBe(true);
  expect(process.cpuUsage(began).user / 1e6).toBeLessThan(5);
}, 60_000);

test("as a process, it is driven through the control client", async () => {
  const child = spawn(process.execPath, [`${import.meta.dirname}/main.ts`], { stdio: ["ignore", "pipe", "inherit"] });
  onTestFinished(() => void child.kill());
  const url = String(await once(child.stdout, "data")).trim();
  const control = new Control(url);
  onTestFinished(() => control.close());
  await expect(control.call("patchSettings", { latency: 1 } as object)).rejects.toThrow("latency");

  const [queued] = await control.call("queue", [{ labels }]);
  let log = "";
  const followed = control.follow(queued!.id, (text) => (log += text));
  const pool = await openScaleSet({ url, token: "ghp_lab" }, "pool");
  await pool.receive();
  const link = await connect(await pool.jit("r1"));
  const annotations = [{ level: "warning", message: "hello" }];
  await link.complete((await link.waitForJob())!, {
    conclusion: "succeeded",
    outputs: { a: { value: "1" } },
    annotations,
  });
  await link.close();
  expect(await followed).toMatchObject({ result: "succeeded", runnerName: "r1", outputs: { a: "1" }, annotations });
  expect(log).toBe("##[warning]hello\n");
  expect((await control.call("state")).registrations).toMatchObject([{ removedBy: "job completed" }]);
}, 30_000);
