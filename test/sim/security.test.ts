// Each test tries what a hostile job or a captured agent would, with the credentials that it would hold.
import { once } from "node:events";
import { afterAll, beforeAll, expect, test } from "vitest";
import { WebSocket } from "ws";
import { Kube } from "../../shared/kube/client.ts";
import { paths } from "../../shared/kube/paths.ts";
import { Link } from "../../shared/link/link.ts";
import { PORT } from "../../shared/config/release.ts";
import type { Job } from "../lab/github/index.ts";
import { nodes, Sim } from "../lab/sim/index.ts";
import { until } from "../lab/until.ts";
import { HOUR, running } from "./support.ts";

let sim: Sim;
let jobs: Job[];
let mine: any;
let theirs: any;
let agent: any;

beforeAll(async () => {
  sim = await Sim.start({ nodes: nodes(2) });
  await sim.install({
    logLevel: "debug",
    pools: { k: { mode: "kubernetes", workflow: { resources: { requests: { cpu: 5 }, limits: { memory: "2Gi" } } } } },
  });
  jobs = sim.queue("k", 2, HOUR);
  await running(sim, jobs);
  [mine, theirs] = jobs.map((job) => sim.podOf(job));
  agent = (await sim.release.ownPods("agent")).find(({ spec }) => spec.nodeName === mine.spec.nodeName);
});
afterAll(() => sim.stop());

async function dial(host: string, token: string): Promise<WebSocket> {
  const socket = new WebSocket(`wss://${host}:${PORT.link}/`, {
    rejectUnauthorized: false,
    headers: { authorization: `Bearer ${token}` },
  });
  await once(socket, "open");
  return socket;
}

const agentOf = (pod: any) => sim.programs.agentAddress("berth-jobs", pod.spec.nodeName);
const coordinator = async () => sim.programs.address(await sim.release.leader());
const jobToken = () => sim.admin.token(mine, "berth.dev/agent");
const asJob = async () => until("the agent lets us in", async () => dial(agentOf(mine), await jobToken()));

async function ask(socket: WebSocket, method: string, params: unknown): Promise<any> {
  const link = new Link<any>(socket, sim.admin.scope.signal);
  return link.call(method, params, 30_000).finally(() => link.close());
}

const container = (more: object) => ({
  title: "c",
  image: "i",
  args: [],
  options: "",
  env: [],
  ports: [],
  mounts: [],
  ...more,
});

test("a job's token opens its own node's agent, and neither another's, the coordinator nor the API server", async () => {
  const token = await jobToken();
  await expect(dial(agentOf(theirs), token)).rejects.toThrow("401");
  await expect(dial(await coordinator(), token)).rejects.toThrow("401");
  await expect(dial(await coordinator(), await sim.admin.token(mine, "berth.dev/coordinator"))).rejects.toThrow("401");
  await expect(dial(agentOf(mine), "nonsense")).rejects.toThrow("401");
  await expect(
    new Kube(sim.admin.accessWith(token), sim.admin.scope.signal).list(paths.pods("berth-jobs")),
  ).rejects.toThrow("Unauthorized");
  expect(
    await sim.admin.kubectl(
      "auth",
      "can-i",
      "--list",
      "-n",
      "berth-jobs",
      "--as=system:serviceaccount:berth-jobs:berth-job",
    ),
  ).not.toMatch(/pods|secrets|configmaps/);
  expect(mine.spec.automountServiceAccountToken).toBe(false);
});

test("a job gets no second registration, even after claiming to have none", async () => {
  const socket = await asJob();
  socket.send(JSON.stringify({ method: "state", params: { stage: "unregistered" } }));
  await expect(ask(socket, "register", { nonce: "x", berth: theirs.metadata.name })).rejects.toThrow(
    "has had its registration",
  );
  expect(sim.github.registrations).toHaveLength(2);
});

test("a job's pod has the pool's shape and the job's own workspace, whatever it asks for", async () => {
  const prepare = async (job: object) =>
    ask(await asJob(), "prepare", { job: container(job), services: [], serviceNames: [], berth: theirs.metadata.name });
  for (const options of [
    "--privileged",
    "--cap-add SYS_ADMIN",
    "--ipc host",
    "--pid host",
    "--network host",
    "-v /:/host",
    "--mount type=bind,src=/etc,dst=/e",
    "--security-opt seccomp=unconfined",
  ]) {
    await expect(prepare({ options })).rejects.toThrow(/would widen|cannot be applied/);
  }
  const claim = `${theirs.metadata.name}-work`;
  await prepare({
    options: "--memory 99g",
    mounts: [{ source: claim, target: "/w", readOnly: false }],
    securityContext: { privileged: true },
    nodeName: "x",
  });
  const { spec } = await sim.release.pod(`${mine.metadata.name}-workflow`);
  expect(spec).toMatchObject({
    nodeName: mine.spec.nodeName,
    os: { name: "linux" },
    containers: [{ resources: { limits: { memory: "2Gi" } } }],
  });
  expect(JSON.stringify(spec)).not.toMatch(new RegExp(`${claim}|"privileged"`));
});

test("an agent can neither touch another node's pods, register its berths, nor read the GitHub Secret", async () => {
  const kube = new Kube(sim.admin.accessWith(await sim.admin.token(agent)), sim.admin.scope.signal);
  const other = paths.pods("berth-jobs", theirs.metadata.name);
  const denied = /only pods of its own node/;
  const create = (spec: object) =>
    kube.create(paths.pods("berth-jobs"), {
      metadata: { name: "x" },
      spec: {
        containers: [{ name: "c", image: "i" }],
        serviceAccountName: "berth-job",
        priorityClassName: "berth-berth-berth",
        ...spec,
      },
    });
  const pinned = (...names: string[]) => ({
    affinity: {
      nodeAffinity: {
        requiredDuringSchedulingIgnoredDuringExecution: {
          nodeSelectorTerms: names.map((name) => ({
            matchFields: [{ key: "metadata.name", operator: "In", values: [name] }],
          })),
        },
      },
    },
  });
  await expect(kube.remove(other)).rejects.toThrow(denied);
  await expect(kube.patch(other, { metadata: { labels: { a: "b" } } })).rejects.toThrow(denied);
  await expect(
    kube.patch(`${other}/resize`, {
      spec: { initContainers: [{ name: "room", resources: { requests: { cpu: "0" } } }] },
    }),
  ).rejects.toThrow(denied);
  for (const spec of [
    {},
    { nodeName: theirs.spec.nodeName },
    pinned(theirs.spec.nodeName),
    pinned(mine.spec.nodeName, theirs.spec.nodeName),
  ]) {
    await expect(create(spec)).rejects.toThrow(denied);
  }
  await expect(create({ nodeName: mine.spec.nodeName, priorityClassName: "system-node-critical" })).rejects.toThrow(
    /priority class for jobs/,
  );
  const token = {
    metadata: { name: "t", annotations: { "kubernetes.io/service-account.name": "berth-job" } },
    type: "kubernetes.io/service-account-token",
  };
  await expect(kube.create(paths.secrets("berth-jobs"), token)).rejects.toThrow(/only Secrets for a job/);
  for (const path of [
    paths.secrets("berth", "berth-github"),
    paths.secrets("berth"),
    paths.secrets("berth", "berth-authority"),
    paths.secrets("berth-jobs"),
  ]) {
    await expect(kube.get(path)).rejects.toThrow("forbidden");
  }
  const socket = await dial(await coordinator(), await sim.admin.token(agent, "berth.dev/coordinator"));
  await expect(ask(socket, "register", { berth: theirs.metadata.name, nonce: "x" })).rejects.toThrow("on another node");
});

test("the link server refuses what is too large, too deep or too fast, and goes on", async () => {
  const closeCode = async (act: (socket: WebSocket) => void) => {
    const socket = await asJob();
    act(socket.on("error", () => {}));
    const [code, reason] = await once(socket, "close");
    return `${code} ${reason}`;
  };
  expect(await closeCode((socket) => socket.send("x".repeat(3 * 2 ** 20)))).toMatch(/^1009/);
  expect(await closeCode((socket) => socket.send("{"))).toBe("1008 a message is not JSON");
  expect(await closeCode((socket) => Array.from({ length: 5000 }, () => socket.send("{}")))).toBe(
    "1008 more than 1000 requests a second",
  );
  const socket = await asJob();
  socket.send(`{"id":1,"method":"prepare","params":{"services":${"[".repeat(500_000)}${"]".repeat(500_000)}}}`);
  expect(JSON.parse(String((await once(socket, "message"))[0]))).toMatchObject({
    refused: true,
    error: expect.stringContaining("services.0"),
  });
  await expect(ask(socket, "constructor", null)).rejects.toThrow("unknown method");
  expect(jobs.map(({ state }) => state)).toEqual(["running", "running"]);
});

test("no token, JIT config or registry password is in logs, events, metrics, pods, ConfigMaps or status", async () => {
  const step = container({ env: [["TOKEN", "hunter2"]], registry: { server: "", username: "u", password: "hunter2" } });
  await ask(await asJob(), "startStep", { step: 1, container: step }).catch(() => {});
  const objects = await sim.admin.kubectl("get", "pods,events,configmaps,leases", "-A", "-o", "json");
  expect(objects).toContain(`${mine.metadata.name}-step-1-pull-0`);
  const everything = [
    objects,
    JSON.stringify([sim.programs.logs, await sim.status()]),
    await (await sim.get(PORT.health, "/metrics")).text(),
  ].join();
  // Tokens and JIT configs are base64 of JSON, and so begin with "eyJ" or "eyI".
  expect(everything).not.toMatch(/ghp_lab|hunter2|[" ]ey[IJ][\w-]{40}|PRIVATE KEY/);
  expect((await sim.get(PORT.health, "/status.json")).status).toBe(404);
});
