import { expect, test } from "vitest";
import { DAY, MINUTE } from "../../../shared/runtime/time.ts";
import { berthAfter, JOB, seen, stage, started, storesWith, valuesWith } from "../../../test/fixtures/coordinator.ts";
import { Reruns } from "./reruns.ts";

/** One lost job, whose run GitHub shows as `github.run`. */
function setUp(pool: object = { reruns: 1 }, events = [seen(), started]) {
  const stores = storesWith(valuesWith(pool));
  const github = { run: { status: "completed", conclusion: "failure" }, failing: "", calls: [] as string[] };
  const jobs = [{ id: 1, name: "build", conclusion: "failure", runner_name: "a-1" }];
  async function rest(call: string) {
    github.calls.push(call);
    if (call === github.failing) throw new Error("GitHub is down");
    return call === "list-jobs" ? jobs : { data: github.run };
  }
  const ledger: any = { reruns: [], recordReruns: (intents: object[]) => (ledger.reruns = intents) };
  const connections: any = { to: async () => ({ rest }) };
  const reruns = new Reruns({ ...stores, connections, ledger, metrics: { countReruns() {} } });
  reruns.noteLoss(berthAfter(events, { poolKey: stores.poolKey }));
  async function passAfter(ms: number) {
    stores.time.now += ms;
    await reruns.pass();
  }
  return { ...stores, github, ledger, reruns, passAfter };
}

test("a lost job is re-run once, when its run has completed, and GitHub is asked at most every 30 s", async () => {
  const { github, ledger, passAfter } = setUp();
  github.run.status = "in_progress";
  await passAfter(0);
  github.run.status = "completed";
  await passAfter(29_000);
  expect(github.calls).toEqual(["get-run"]);
  await passAfter(1000);
  await passAfter(MINUTE);
  expect(github.calls).toEqual(["get-run", "get-run", "list-jobs", "rerun"]);
  expect(ledger.reruns).toEqual([]);
});

test("a pool that has not asked for re-runs stores no intent", () => {
  expect(setUp({}).ledger.reruns).toEqual([]);
});

test("a job that was lost before GitHub named it waits for the message that does", async () => {
  const { github, reruns, ledger, passAfter } = setUp({ reruns: 1 }, [seen(), stage("busy")]);
  await passAfter(0);
  expect(github.calls).toEqual([]);
  const names = { jobDisplayName: "build", ownerName: "acme", repositoryName: "app", workflowRunId: 7 };
  reruns.noteMessage({ runnerName: "a-1", ...names } as any);
  expect(ledger.reruns).toMatchObject([{ runner: "a-1", job: JOB }]);
});

test.each<[string, (given: ReturnType<typeof setUp>) => unknown]>([
  ["the re-run succeeds", ({ github }) => (github.failing = "")],
  ["the run is cancelled", ({ github }) => (github.run.conclusion = "cancelled")],
  ["a person re-runs it", ({ github }) => (github.run.status = "in_progress")],
  ["it is given up after 2 days", ({ time }) => (time.now += 2 * DAY)],
  ["the pool turns re-runs off", ({ pools }) => pools.configure(valuesWith({}), false)],
])("the problem of a failed re-run lasts until %s", async (_, change) => {
  const given = setUp();
  given.github.failing = "rerun";
  await given.passAfter(0);
  await given.passAfter(MINUTE);
  expect(given.problems.all()).toMatchObject([{ topic: "Rerun", pool: "a", since: 0 }]);
  change(given);
  await given.passAfter(MINUTE);
  expect(given.problems.all()).toEqual([]);
});
