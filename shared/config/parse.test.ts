import { expect, test } from "vitest";
import { checkValues, describeMistake } from "./parse.ts";
import { poolsOf } from "./schema.ts";

const github = { url: "https://github.com/acme", secretName: "s" };
const mistakes = (pool: object) => checkValues({ github, pools: { a: pool } }).mistakes?.map(describeMistake);
const spec = (fields: object) => ({ template: { spec: fields } });

test("a URL, a Secret and a pool's name are enough, and a pool overrides the top level key by key", () => {
  const { values } = checkValues({
    github,
    runnerGroup: "g",
    pools: { a: {}, b: { github: { secretName: "t" }, runnerGroup: "h" } },
  });
  expect(values && poolsOf(values)).toMatchObject([
    { name: "a", mode: "plain", os: "linux", github, runnerGroup: "g" },
    { name: "b", github: { ...github, secretName: "t" }, runnerGroup: "h" },
  ]);
});

test.for<[object, string]>([
  [{ maxRunner: 3 }, "pools.a.maxRunner: unknown key"],
  [
    { runner: spec({ containers: [{ name: "runner", limits: {} }] }) },
    "pools.a.runner.template.spec.containers.0.limits: unknown key",
  ],
  [{ runner: spec({ nodeName: "n" }) }, "pools.a.runner.template.spec.nodeName: cannot be set: Berth picks the node"],
  [{ runner: spec({ containers: [{ name: "runer" }] }) }, "to change Berth's container, name it runner"],
  [{ runner: spec({ nodeSelector: { "kubernetes.io/os": "windows" } }) }, "windows contradicts the pool's linux"],
  [{ runner: { template: { metadata: { labels: { "berth.dev/busy": "true" } } } } }, "berth.dev/busy belongs to Berth"],
  [{ runner: { resources: { requests: { memory: "4GB" } } } }, "requests.memory: must be a quantity"],
  [{ runner: { resources: { requests: { memory: "512m" } } } }, "512m is under 1Mi"],
  [{ runner: { resources: { requests: { cpu: 0 } } } }, "cannot be of size zero"],
  [{ minRunners: 3, maxRunners: 2 }, "pools.a.minRunners: 3 is above maxRunners"],
  [{ os: "windows" }, "no official Windows runner image"],
  [{ workflow: {} }, "pools.a.workflow: needs mode: kubernetes"],
  [
    { mode: "kubernetes", workflow: { resources: { limits: { "nvidia.com/gpu": 1 } } } },
    "nvidia.com/gpu cannot be handed to a workflow pod",
  ],
  [{ schedules: [{ cron: "0 8 * * 1-5", timeZone: "UTC" }] }, "matches single minutes"],
  [{ schedules: [{ cron: "* 8 * * *", timeZone: "Mars/Olympus" }] }, "pools.a.schedules.0"],
  [{ github: { url: "https://github.com" } }, "must be the URL of a repository, organization or enterprise"],
  [{ proxy: { https: { url: "http://me:secret@proxy" } } }, "no credentials in it"],
])("%j is refused", ([pool, message]) => {
  expect(mistakes(pool)).toEqual([expect.stringContaining(message)]);
});
