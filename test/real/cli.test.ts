import { spawn } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { request } from "undici";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { ROOT, run } from "../lab/admin.ts";
import { startProxy } from "../lab/proxy.ts";
import { BUSYBOX, RUNNER_IMAGE } from "../lab/release.ts";
import { until } from "../lab/until.ts";
import { expectSuccess, sized, useRelease } from "./support.ts";

const lab = useRelease("cli");
const command = (args) => [join(ROOT, "cli/main.ts"), "--kubeconfig", lab.real.admin.kubeconfig, "-n", "cli", ...args];
const berth = (...args) => run("node", command(args));

/** A command that runs until the test ends. */
function start(...args) {
  const child = spawn(process.execPath, command(args), { stdio: ["ignore", "pipe", "ignore"] });
  onTestFinished(() => void child.kill());
  const output = { text: "" };
  child.stdout.on("data", (chunk) => (output.text += chunk));
  return output;
}

let imported;
beforeAll(async () => {
  const samples = join(ROOT, "test/fixtures/arc");
  // The sample as it would be written for this cluster.
  const arc = parse(readFileSync(`${samples}/kubernetes-mode.yaml`, "utf8"));
  Object.assign(arc, {
    githubConfigUrl: `${lab.real.route.url}/acme`,
    githubConfigSecret: "berth-github",
    minRunners: 0,
  });
  for (const key of ["proxy", "githubServerTLS"]) delete arc[key];
  delete arc.containerMode.kubernetesModeWorkVolumeClaim.storageClassName;
  delete arc.template.spec.nodeSelector;
  arc.template.spec.containers[0].image = RUNNER_IMAGE;
  const hook = readFileSync(`${samples}/hook-template.configmap.yaml`, "utf8").replaceAll(
    "cpu: 3, memory: 6Gi",
    "cpu: 300m, memory: 128Mi",
  );
  const input = `${JSON.stringify(arc)}\n---\n${hook}`;
  imported = parse(await run("node", command(["import-arc", "-"]), { input }));
  await lab.real.install(imported);
  await lab.real.admin.kubectl("create", "serviceaccount", "deployer", "-n", lab.real.release.jobNamespace);
});

test("imported values run a container job, and pass the doctor", async () => {
  const token = "test -s /var/run/secrets/kubernetes.io/serviceaccount/token";
  expectSuccess(await lab.real.job("build-arm", [token], { container: { image: BUSYBOX } }));
  expect(await berth("doctor")).toMatch(/ok +pool build-arm: a berth of .* fits \d+ node[^]* 0 failed/);
});

test("the command reaches the API server and the leader through a kubeconfig's proxy-url", async () => {
  const { admin } = lab.real;
  const { url, tunnels, close } = await startProxy(admin.access.server);
  onTestFinished(close);
  const config = parse(readFileSync(admin.kubeconfig, "utf8"));
  Object.assign(config.clusters[0].cluster, { server: "https://kubernetes.default.svc:6443", "proxy-url": url });
  const file = join(admin.directory, "proxied.conf");
  writeFileSync(file, JSON.stringify(config));
  expect(await berth("--kubeconfig", file, "status")).toContain("build-arm");
  expect([...tunnels]).toEqual(["kubernetes.default.svc:6443 "]);
});

test("a pool that is too large is found by status, why and doctor", async () => {
  await lab.real.release.helm({ ...imported, pools: { huge: { runner: sized("900") } } }, "--reuse-values");
  await until("the pool has its scale set", () => lab.real.github.scaleSets.some(({ name }) => name === "huge"));
  lab.real.queue("huge", ["true"], { name: "big\u001b[2J" });
  const { queue } = await until("the job waits", async () =>
    JSON.parse(await berth("status", "-o", "json")).pools.find(({ waits }) => waits[0]?.reason === "no-room"),
  );
  expect(await berth("status")).toMatch(
    /^huge +plain +linux +900 CPU, 64Mi memory +1 +0 +0 +0 .* ok$[^]*^n1 .* open$/m,
  );
  expect(await berth("why", queue[0].url)).toMatch(
    /"big\\u001b\[2J"[^]*too small in CPU[^]*lower pools.huge.runner.resources/,
  );
  const { code, stdout } = await berth("doctor").catch((error) => error);
  expect([code, stdout]).toEqual([1, expect.stringMatching(/FAIL +pool huge: a berth of 900 CPU.* fits no node/)]);
});

test("a watch and the dashboard follow a change of leader", async () => {
  const watch = start("status", "--watch");
  const dashboard = start("dashboard", "--no-open");
  const [url] = await until("the address is printed", () => /http:\S+/.exec(dashboard.text));
  const leaderOnPage = async () => (await (await fetch(`${url}status.json`)).json()).leader;
  const first = await lab.real.release.leader();
  expect(await leaderOnPage()).toBe(first);
  expect(await (await fetch(url)).text()).toContain("build-arm");
  expect((await request(url, { headers: { host: "rebound.example" } })).statusCode).toBe(403);
  await until("the watch shows the leader", () => watch.text.includes(`led by ${first}`));

  await lab.real.admin.kubectl("delete", "pod", "-n", "cli", first);
  const second = await until(
    "the page has a new leader",
    async () => (await leaderOnPage()) !== first && leaderOnPage(),
  );
  await until("the watch shows the new leader", () => watch.text.includes(`led by ${second}`));
  expect(second).toBe(await lab.real.release.leader());
});
