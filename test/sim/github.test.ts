import { expect, onTestFinished, test } from "vitest";
import { renew, trustBundle } from "../../coordinator/platform/certificates.ts";
import { PORT } from "../../shared/config/release.ts";
import { NEVER } from "../lab/github/index.ts";
import { LabRelease } from "../lab/release.ts";
import { nodes } from "../lab/sim/index.ts";
import { startProxy } from "../lab/proxy.ts";
import { until } from "../lab/until.ts";
import {
  cpus,
  HOUR,
  idle,
  MINUTE,
  nextCall,
  problem,
  quiet,
  running,
  simulate,
  skipUntil,
  succeed,
} from "./support.ts";

const appSecret = (app: any, id = app.appId) => ({
  github_app_id: `${id}\n`,
  github_app_installation_id: `${app.installationId}\r\n`,
  github_app_private_key: app.privateKey.replaceAll("\n", "\r\n"),
});

test("every scope, kind of credential, group and label runs jobs, on GHES too, through GitHub's quirks", async () => {
  const quirks = {
    byteOrderMark: true,
    serviceUrlQuery: true,
    unknownMessages: true,
    propagationTries: 2,
    acquireLimit: 2,
  };
  const sim = await simulate({ nodes: nodes(2), github: { mode: "acquire", ...quirks } });
  const { github, release } = sim;
  const app = github.addApp({});
  github.addGroup("ml");
  await release.setSecret("app", appSecret(app));
  await release.setSecret("client", appSecret(app, app.clientId));
  const pools = {
    org: { github: { secretName: "app" }, runnerGroup: "ml", labels: ["gpu", "ORG"] },
    repo: { github: { url: `${github.url}/acme/shop/`, secretName: "client" } },
    Enter_prise: { github: { url: `${github.url}/Enterprises/acme` } },
  };
  await sim.install({ pools });
  await succeed([...sim.queue("gpu", 5), ...sim.queue("repo", 5), ...sim.queue("enter_prise", 5)]);
  expect(
    github.scaleSets
      .map(({ name, scope, group, labels }) => [name, scope, group.name, labels])
      .sort(([a], [b]) => String(a).localeCompare(String(b))),
  ).toEqual([
    ["Enter_prise", "enterprises/acme", "Default", ["Enter_prise"]],
    ["org", "acme", "ml", ["org", "gpu"]],
    ["repo", "acme/shop", "Default", ["repo"]],
  ]);
  await sim.advance(2 * HOUR, 10 * MINUTE);
  await succeed([...sim.queue("org"), ...sim.queue("repo")]);
  github.expireTokens();
  await succeed(sim.queue("org"));
  await quiet(sim);
  expect(JSON.stringify(sim.programs.logs)).not.toMatch(/ghp_|ghs_|PRIVATE KEY|eyJ/);
});

test("github.com and ghe.com are reached at their API hosts, through a proxy with a login and a private CA", async () => {
  const certificates = await renew({ authorities: [], leaves: {} }, ["api.github.com", "api.acme.ghe.com"], Date.now());
  for (const [host, url] of [
    ["api.github.com", "https://github.com/acme"],
    ["api.acme.ghe.com", "https://acme.ghe.com/acme"],
  ] as const) {
    const sim = await simulate({ nodes: nodes(1), github: { tls: certificates.leaves[host] } });
    const { url: proxyUrl, tunnels, close } = await startProxy(sim.github.url);
    onTestFinished(close);
    await sim.release.setSecret("login", { username: "me", password: "p@ss/word\n" });
    await sim.admin.apply({
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { name: "ca", namespace: "berth" },
      data: { pem: trustBundle(certificates) },
    });
    await sim.install({
      github: { url },
      proxy: {
        https: { url: proxyUrl, credentialSecretRef: "login" },
      },
      pools: {
        trusting: { githubServerTLS: { certificateFrom: { configMapKeyRef: { name: "ca", key: "pem" } } } },
        wary: {},
      },
    });
    await until("the pool is served", () => sim.github.sessions.length === 1);
    expect(await problem(sim, "wary", "GitHub")).toMatch(/certificate of api\.\S+ is not trusted.*githubServerTLS/);
    expect([...tunnels]).toEqual([`${host}:443 me:p@ss/word`]);
    expect(JSON.stringify([sim.programs.logs, await sim.status()])).not.toContain("ss/word");
  }
});

test("each wrong setting gives one message with its cause and fix, and other pools go on", async () => {
  const sim = await simulate({ nodes: nodes(1), github: { customLabels: false } });
  const { github, release } = sim;
  await release.setSecret("wrong", { github_token: "ghp_wrong" });
  await release.setSecret("weak", { github_token: github.addPat({ oauthScopes: ["repo"] }).token });
  await release.setSecret("weak-app", appSecret(github.addApp({ permissions: {} })));
  await release.setSecret("half", { github_app_id: "1" });
  const cases: Record<string, [object, RegExp]> = {
    token: [{ github: { secretName: "wrong" } }, /rejects the token in the Secret wrong.*github_token/],
    scope: [{ github: { secretName: "weak" } }, /may not manage the runners.*admin:org/],
    permission: [{ github: { secretName: "weak-app" } }, /Self-hosted runners: write/],
    keys: [{ github: { secretName: "half" } }, /lacks github_app_installation_id and github_app_private_key/],
    secret: [{ github: { secretName: "absent" } }, /no Secret absent.*create it/],
    url: [{ github: { url: `${github.url}/acmee` } }, /does not know the organization.*check github.url/],
    host: [{ github: { url: "http://127.0.0.1:2/acme" } }, /cannot reach 127.0.0.1:2.*check github.url/],
    group: [{ runnerGroup: "nope" }, /no runner group "nope".*correct runnerGroup/],
  };
  await sim.install({
    pools: {
      good: { labels: ["extra"] },
      ...Object.fromEntries(Object.entries(cases).map(([name, [pool]]) => [name, pool])),
    },
  });
  for (const [name, [, message]] of Object.entries(cases)) expect(await problem(sim, name, "GitHub")).toMatch(message);
  expect(await problem(sim, "good", "Labels")).toMatch(/labels extra.*GHES needs/);
  // A pool that tries again must not log its problem again.
  await sim.advance(5 * MINUTE);
  await nextCall(sim, "findGroup");
  await succeed(sim.queue("good"));
  const errors = sim.programs.logs.filter(({ level, problem: topic }) => level === "error" && topic === "GitHub");
  expect(errors.map(({ pool }) => pool).sort((a, b) => a.localeCompare(b))).toEqual(Object.keys(cases).sort());
  expect(sim.programs.logs.filter(({ msg }) => msg === "leading")).toHaveLength(1);
  expect(await sim.admin.kubectl("get", "events", "-n", "berth", "--field-selector", "reason=GitHubProblem")).toContain(
    'no runner group "nope"',
  );
  await release.setSecret("wrong", { github_token: github.token });
  await succeed(sim.queue("token"));
});

test("a pool outlives a hung poll, a lost session, a deleted scale set, lost answers and a rotated key", async () => {
  const sim = await simulate({ nodes: nodes(1), github: { pollHoldMs: 1000 } }, { pools: { a: {} } });
  const { github } = sim;
  await sim.ready();

  const polls = github.calls.poll;
  github.faults.hang("poll");
  await until("a poll hangs", () => github.calls.poll > polls && github.faults.injected === 1);
  sim.skip(30_000);
  await until("/healthz shows the age of the last answer", async () => {
    const { pools } = await (await sim.get(PORT.health, "/healthz")).json();
    return pools[0].pollAgeSeconds >= 30;
  });
  sim.skip(50_000);
  await succeed(sim.queue("a"));

  github.dropSession("a");
  await succeed(sim.queue("a"));
  const { id } = github.scaleSet("a");
  github.deleteScaleSet("a");
  await succeed(sim.queue("a"));
  expect(github.scaleSet("a").id).not.toBe(id);

  github.faults.lose("generateJit", { times: 2 });
  github.faults.fail("poll", { status: 200, body: "empty" });
  github.faults.fail("acknowledge", { times: 2 });
  await succeed(sim.queue("a", 3));

  const during = sim.queue("a", 2, HOUR);
  await running(sim, during);
  await sim.release.setSecret("berth-github", { github_token: github.addPat().token });
  github.revoke(github.token);
  await succeed(sim.queue("a", 2));
  await sim.advance(HOUR, HOUR);
  await succeed(during);
  await quiet(sim);
  expect(sim.programs.logs.filter(({ msg }) => msg === "leading")).toHaveLength(1);
});

test("once GitHub has told of a rate limit, no registration is asked for until the limit ends", async () => {
  // No berth may exist yet: the call of one that is starting could be sent before the refusal has come back.
  const sim = await simulate({ nodes: nodes(1) }, { pools: { a: {} } });
  sim.github.faults.limit("generateJit", { seconds: 240 });
  const first = sim.queue("a");
  expect(await problem(sim, "a", "Registration")).toMatch(/429/);
  await sim.advance(MINUTE);

  const later = sim.queue("a", 2);
  const turnedAway = () => sim.programs.logs.filter(({ msg }) => /^waiting to register.*429/.test(msg));
  await until("each of three runners has asked in vain", () => new Set(turnedAway().map(({ pod }) => pod)).size === 3);
  expect(sim.github.calls.generateJit).toBe(1);

  await sim.advance(3 * MINUTE);
  await succeed([...first, ...later]);
});

test("a start that was expected to be quick, and is not, still gets a fresh registration", async () => {
  const sim = await simulate({ nodes: nodes(1), github: { jitValidMs: MINUTE } }, { pools: { a: {} } });
  await succeed(sim.queue("a", 1, 500));
  await quiet(sim);
  const node = sim.kubelets.nodes.get("s1");
  if (node) node.spec.pullMs = 4 * MINUTE;
  const jobs = sim.queue("a", 1, 500);
  const early = await until("it is registered ahead of its start", () => sim.github.runners[0]);
  await sim.advance(4 * MINUTE + 1000);
  await succeed(jobs);
  expect([early.uses, early.removedBy, jobs[0].runnerName]).toEqual([0, "api", early.name]);
});

test("registrations keep under GitHub's limit, and wait for it", async () => {
  const sim = await simulate(
    { nodes: nodes(1), github: { registrationLimit: 5 } },
    { github: { registrationsPer5Minutes: 5 }, pools: { a: {} } },
  );
  const jobs = sim.queue("a", 8);
  await until("five have run", () => jobs.filter(({ result }) => result).length === 5);
  expect(await problem(sim, "a", "Registration")).toMatch(/allows 5 registrations in 5 minutes/);
  await sim.catchUp();
  expect(sim.github.calls.generateJit).toBe(5);
  await sim.advance(5 * MINUTE);
  await succeed(jobs);
});

test("jobs queued while the coordinator is down all run, though its old session is held and no new message comes", async () => {
  const sim = await simulate(
    { nodes: nodes(1), github: { sessionHoldMs: 2 * MINUTE } },
    { coordinator: { replicas: 1 }, pools: { a: cpus("500m") } },
  );
  const before = sim.queue("a", 1, HOUR);
  await running(sim, before);
  sim.github.faults.fail("deleteSession", { status: 400, times: NEVER });
  await sim.killLeader(1000);
  const jobs = sim.queue("a", 10);
  expect(await problem(sim, "a", "GitHub")).toMatch(/still holds an earlier session/);
  await sim.advance(2 * MINUTE);
  await succeed(jobs);
  await sim.advance(HOUR, HOUR);
  await succeed(before);
  expect(sim.programs.logs.filter(({ msg }) => msg === "leading")).toHaveLength(2);
});

test("a registration whose pod went while no coordinator watched is swept", async () => {
  const sim = await simulate({ nodes: nodes(1) }, { coordinator: { replicas: 1 }, pools: { a: { minRunners: 1 } } });
  const stray = await until("a runner is idle", () => idle(sim)[0]);
  await sim.scaleCoordinators(0);
  await sim.admin.kube.remove(`/api/v1/namespaces/berth-jobs/pods/${stray.name}`, 0);
  await sim.scaleCoordinators(1);
  await until("another is idle", () => idle(sim).some((runner) => runner !== stray));
  await skipUntil(sim, "the stray is removed", () => stray.removedBy === "api");
  expect(sim.github.runners).toHaveLength(1);
});

test("a scale set that something else serves is reported, and neither taken over nor deleted", async () => {
  const sim = await simulate(
    { nodes: nodes(1), github: { sessionHoldMs: NEVER } },
    { pools: { shared: { maxRunners: 0 } } },
  );
  await sim.ready();
  const other = new LabRelease(sim.admin, sim.github.url, "other");
  await other.prepare();
  await sim.install({ pools: { shared: {} } }, other);
  const report = () => until("it is reported", async () => (await sim.status(other)).problems[0]?.message);
  expect(await report()).toMatch(/something else, such as ARC, serves the scale set shared.*adopt: true/);
  const set = sim.github.scaleSet("shared");
  const owner = set.session?.ownerName;
  await other.uninstall();
  expect(sim.github.scaleSets).toEqual([set]);
  expect(set.session?.ownerName).toBe(owner);

  await until(
    "its namespace is gone",
    async () => !(await sim.admin.kubectl("get", "namespaces")).includes("other-jobs"),
  );
  await sim.install({ pools: { shared: {} } }, other);
  await report();
  await sim.scaleCoordinators(0);
  sim.github.dropSession(set);
  await sim.advance(MINUTE);
  await nextCall(sim, "findScaleSet");
  expect(set.session).toBeUndefined();
  await sim.install({ pools: { shared: { adopt: true } } }, other);
  await succeed(sim.queue("shared"));
});
