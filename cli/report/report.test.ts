import { PassThrough } from "node:stream";
import { expect, test } from "vitest";
import { checkValues } from "../../shared/config/parse.ts";
import { diagnose } from "../doctor/diagnose.ts";
import { jsonLines, print } from "../terminal.ts";
import { explainSilence } from "./own-pods.ts";
import { statusLines } from "./status.ts";
import { answerLines, why } from "./why.ts";

const release = { name: "berth", namespace: "ci", jobNamespace: "berth-jobs" };
const RUN = "https://github.com/acme/shop/actions/runs/12";
const pool = (over = {}) => ({
  ...{ name: "big", mode: "plain", os: "linux", intake: "elastic", minRunners: 0, maxRunners: 10 },
  ...{ waiting: 0, starting: 0, idle: 0, busy: 0, leaving: 0, scouts: 0, waits: [], notes: [], queue: [] },
  room: { cpu: 2000, memory: 2 ** 30, pods: 1 },
  fit: { nodes: 1, others: "", obstacles: [] },
  github: { url: "https://github.com/acme", healthy: true, capacity: 10, assigned: 0 },
  ...over,
});
const node = (over = {}) => ({ name: "n1", os: "linux", arch: "amd64", state: "open", berths: [], ...over });
const status = (over = {}) => ({
  ...{ now: 600_000, leader: "c-1", draining: false, pools: [pool()], nodes: [node()], problems: [], failures: [] },
  ...over,
});
const failure = (name) => ({ at: 0, pool: "big", node: "n1", kind: "lost", message: "gone", job: { name, url: RUN } });
const answer = (state, subject) => answerLines(why(state, subject)).join("\n");

function printed(lines) {
  const stream = new PassThrough();
  print(lines, stream);
  return String(stream.read());
}

test("other people's text cannot command the terminal, or start a line", () => {
  const name = "a\u001b[2J\u009b1m\u202e\r\nforged";
  const state = status({ failures: [failure(name)], nodes: [node({ state: "draining", reason: name })] });
  for (const lines of [statusLines(state, release, false), answerLines(why(state, RUN)), jsonLines(state)]) {
    expect(printed(lines)).toContain("forged");
    expect(printed(lines)).not.toMatch(/(?!\n)\p{C}|^forged/mu);
  }
  expect(JSON.parse(printed(jsonLines(state)))).toEqual(state);
});

test("of many nodes, status shows those in trouble first, and all on request", () => {
  const nodes = Array.from({ length: 500 }, (_, index) => node({ name: `n${index}` }));
  nodes[400].state = "no-agent";
  const rows = (wide) => statusLines(status({ nodes }), release, wide).filter((line) => /^n\d|^20 of/.test(line));
  expect(rows(false)[0]).toMatch(/^n400 .* no-agent$/);
  expect(rows(false).at(-1)).toContain("20 of 500 nodes (1 no-agent, 499 open)");
  expect(rows(true)).toHaveLength(500);
});

test("why follows a run from any of its addresses to the pool's reason", () => {
  const waits = [{ reason: "no-room", jobs: 1, message: "needs 2 CPU: 1 node is too small in CPU" }];
  const fit = { nodes: 0, others: "1 node is too small in CPU", obstacles: ["size"] };
  const state = status({ pools: [pool({ waiting: 1, waits, fit, queue: [{ name: "build", url: RUN }] })] });
  for (const subject of ["BIG", RUN, `${RUN}/job/7?pr=1`, "github.com/Acme/shop/actions/runs/12/attempts/2"]) {
    expect(answer(state, subject)).toMatch(/too small in CPU\n {2}change: lower pools.big.runner.resources/);
  }
  expect(answer(state, `${RUN}3`)).toMatch(/knows of no job[^]*runs-on \(the pools are: big\)/);
  expect(() => why(state, "https://github.com/acme/shop/pull/1")).toThrow("not the URL of a run");
  expect(() => why(state, "bog")).toThrow("there is: big");
});

test("why names what keeps jobs at GitHub, and failures", () => {
  const github = { healthy: true, capacity: 2, assigned: 2 };
  expect(answer(status({ pools: [pool({ github, intake: "fit" })] }), RUN)).toContain("intake: elastic");
  expect(answer(status({ pools: [pool({ github, maxRunners: 2 })] }), "big")).toContain("raise pools.big.maxRunners");
  expect(answer(status({ pools: [], draining: true }), "big")).toContain("berth drain --cancel");
  expect(answer(status({ failures: [failure("test")] }), RUN)).toMatch(
    /10 min ago, job "test".*gone\n.*pools.big.reruns/,
  );
});

const doctor = (over) =>
  diagnose({ release, status: status(), autoscaled: false, unread: {}, ...over }).map(
    ({ verdict, subject, message }) => `${verdict} ${subject}: ${message}`,
  );
const complaints = (over) => doctor(over).filter((line) => !line.startsWith("ok"));

test("having no node fails the doctor, unless an autoscaler may add one", () => {
  expect(complaints({})).toEqual([]);
  const empty = status({
    nodes: [node({ state: "not-opted-in" })],
    pools: [pool({ fit: { nodes: 0, others: "", obstacles: [] } })],
  });
  expect(complaints({ status: empty }).join("\n")).toMatch(/^fail nodes: .*\nfail pool big: .*fits no node/);
  expect(complaints({ status: empty, autoscaled: true }).join("\n")).toMatch(/^warn nodes: .*\nwarn pool big/);
});

const unpulled = {
  metadata: { name: "p" },
  spec: { nodeName: "n2", containers: [{ name: "c", image: "typo:1" }] },
  status: { containerStatuses: [{ name: "c", state: { waiting: { reason: "ImagePullBackOff" } } }] },
};

test("a missing agent is explained by its pod, and a Windows node needs none without a Windows pool", () => {
  const nodes = [
    node(),
    node({ name: "n2", state: "no-agent" }),
    node({ name: "w", os: "windows", state: "no-agent" }),
  ];
  expect(complaints({ status: status({ nodes }), agents: [unpulled] })).toEqual([
    expect.stringMatching(/^fail agents: missing on n2: .*typo:1 cannot be pulled/),
  ]);
});

test("with no leader, the coordinator's pods say why", () => {
  expect(explainSilence(release, undefined, [unpulled], "")).toMatch(/typo:1 cannot be pulled.*describe pods/);
  expect(explainSilence(release, "p", [], "Unexpected server response: 403")).toContain("pods/portforward in ci");
});

test.each([
  [{ "requests.cpu": "5" }, {}, "ok pool big: the quota q allows 2 berths"],
  [{ cpu: "5" }, { cpu: "4" }, "warn pool big: the quota q is used up"],
  [{ "limits.memory": "3Gi", pods: "9" }, {}, "fail pool big: the quota q allows no berth: limits.memory"],
  [{ "ssd.storageclass.storage.k8s.io/requests.storage": "5Gi" }, {}, "a berth takes 10Gi"],
])("the quota %j is judged by what a berth takes", (hard, used, expected) => {
  const big = { runner: { resources: { limits: { memory: "4Gi" } } }, workspace: { storageClassName: "ssd" } };
  const { values } = checkValues({ github: { url: "https://github.com/acme", secretName: "s" }, pools: { big } });
  const quotas = [{ metadata: { name: "q" }, spec: { hard }, status: { used } }];
  expect(doctor({ values, quotas }).at(-1)).toContain(expected);
});
