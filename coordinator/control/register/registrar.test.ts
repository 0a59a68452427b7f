import { expect, onTestFinished, test } from "vitest";
import { Connections } from "../../../shared/github/connections.ts";
import { createScaleSet } from "../../../shared/github/scale-sets.ts";
import { Refusal } from "../../../shared/runtime/errors.ts";
import { MINUTE, SECOND } from "../../../shared/runtime/time.ts";
import { berthAfter, seen, stage, started, storesWith, valuesWith } from "../../../test/fixtures/coordinator.ts";
import { startGitHub } from "../../../test/lab/github/index.ts";
import type { BerthEvent } from "../../model/berth-transition.ts";
import { Registrar } from "./registrar.ts";

async function setUp(githubValues: object = {}) {
  const github = await startGitHub();
  onTestFinished(() => github.close());
  const stores = storesWith(valuesWith({}, { url: `${github.url}/acme`, ...githubValues }));
  const { poolKey, pools, berths, clock, signal } = stores;
  const secret = async () => ({ data: { github_token: btoa(github.token) } });
  const connections = new Connections({ secret, configMap: secret }, { clock: Date.now, signal, onCall() {} });
  const [{ config }] = pools.all();
  const { id } = await createScaleSet(await connections.to(config), 1, "a", ["a"]);
  const ledger = { scaleSets: new Map([[poolKey, { ...config, id }]]) };
  const reopened: string[] = [];
  const registrar = new Registrar({ ...stores, connections, ledger, intake: { reopen: (key) => reopened.push(key) } });
  function launch(berthId: string, events: BerthEvent[] = [seen()], node = "n1") {
    const berth = berthAfter(events, { id: berthId, poolKey, node, createdAt: clock() });
    berths.add(berth);
    return berth;
  }
  const ask = (berth: string, nonce = "first", node = "n1") => registrar.register(node, { berth, nonce });
  const made = () => github.registrations.map(({ name }) => name);
  return { ...stores, github, registrar, reopened, launch, ask, made };
}

test("a supervisor's retry gets the same config, and any other request from its berth is refused", async () => {
  const { berths, registrar, launch, ask, made } = await setUp();
  launch("a-1");
  const [first, retry] = await Promise.all([ask("a-1"), ask("a-1")]);
  expect([retry, await ask("a-1")]).toEqual([first, first]);
  await expect(ask("a-1", "second")).rejects.toThrow(Refusal);
  berths.apply("a-1", stage("registered"));
  registrar.dropDeliveredSecrets();
  await expect(ask("a-1")).rejects.toThrow("has had its registration");
  expect(made()).toEqual(["a-1"]);
});

test("a berth that is on another node, has had a job or is retiring is refused; an unknown one may ask again", async () => {
  const { launch, ask, made } = await setUp();
  launch("elsewhere", [seen()], "n2");
  launch("busy", [seen(), started]);
  launch("retiring", [seen({ deleting: true })]);
  for (const id of ["elsewhere", "busy", "retiring"]) await expect(ask(id)).rejects.toThrow(Refusal);
  expect(await ask("unknown").catch((error) => error instanceof Refusal)).toBe(false);
  expect(made()).toEqual([]);
});

test("after a quick start on a node, the next bound pod there is registered ahead, and afresh if it is slow", async () => {
  const { time, registrar, launch, ask, made, github } = await setUp();
  registrar.anticipate(launch("first"));
  await ask("first");
  registrar.anticipate(launch("unbound", [seen({ bound: false })]));
  registrar.anticipate(launch("elsewhere", [seen()], "n2"));
  registrar.anticipate(launch("quick"));
  await ask("quick");
  registrar.anticipate(launch("slow"));
  time.now += 15 * SECOND;
  await ask("slow");
  registrar.anticipate(launch("after-slow"));
  await registrar.unregister("after-slow");
  expect(made()).toEqual(["first", "quick", "slow", "slow"]);
  expect(github.runners).toHaveLength(3);
});

test("a removal waits for the registration that is under way, and leaves none", async () => {
  const { berths, registrar, launch, ask, made, github } = await setUp();
  launch("a-1");
  const [, answer] = await Promise.all([ask("a-1"), registrar.unregister("a-1")]);
  expect([answer, made(), github.runners]).toEqual(["removed", ["a-1"], []]);
  expect(berths.get("a-1")?.registration.state).toBe("removed");
});

test("past the limit of registrations a supervisor waits, and a failed one does not count", async () => {
  const { time, problems, launch, ask, github } = await setUp({ registrationsPer5Minutes: 1 });
  launch("a-1");
  launch("a-2");
  github.faults.fail("generateJit", { status: 400 });
  await expect(ask("a-1")).rejects.toThrow("400");
  await ask("a-1");
  await expect(ask("a-2")).rejects.toThrow("GitHub allows 1 registrations in 5 minutes");
  expect(problems.all()).toMatchObject([{ topic: "Registration", pool: "a" }]);
  time.now += 5 * MINUTE;
  await ask("a-2");
  expect(problems.all()).toEqual([]);
});

test("a scale set that has vanished is opened again", async () => {
  const { poolKey, reopened, launch, ask, github } = await setUp();
  launch("a-1");
  github.deleteScaleSet("a");
  await expect(ask("a-1")).rejects.toThrow("404");
  expect(reopened).toEqual([poolKey]);
});
