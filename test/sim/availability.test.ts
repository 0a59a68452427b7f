import { expect, test } from "vitest";
import { paths } from "../../shared/kube/paths.ts";
import { NEVER } from "../lab/github/index.ts";
import { nodes } from "../lab/sim/index.ts";
import { until } from "../lab/until.ts";
import { HOUR, idle, quiet, running, simulate, succeed } from "./support.ts";

test("the standby takes over after a clean stop, a crash and a partition, and never leads beside another", async () => {
  const sim = await simulate({ nodes: nodes(2), github: { sessionHoldMs: NEVER } });
  sim.programs.cuttable = true;
  await sim.install({ pools: { a: {} } });
  const long = sim.queue("a", 2, HOUR);
  await running(sim, long);
  const isRunning = ({ metadata }) => sim.programs.wires.has(metadata.name);
  const ends = [
    (leader: string) => sim.admin.kube.remove(paths.pods("berth", leader)),
    () => sim.killLeader(20_000),
    async (leader: string) => sim.programs.wires.get(leader)?.[0].cut(),
  ];
  for (const end of ends) {
    await until("both replicas run", () => sim.ownPods("coordinator").filter(isRunning).length === 2);
    const leader = await sim.release.leader();
    await end(leader);
    await until("another leads", async () => ![leader, ""].includes(await sim.release.leader()));
    await succeed(sim.queue("a", 3));
  }
  const changes = sim.programs.logs.map(({ msg }) => msg).filter((msg) => msg.includes("leading"));
  expect(changes.slice(-2)).toEqual(["no longer leading: the lease could not be renewed", "leading"]);
  await sim.advance(HOUR, HOUR);
  await succeed(long);
  await quiet(sim);
});

test("our CA is replaced without a restart, and watches recover from a restart of the API server", async () => {
  const sim = await simulate({ nodes: nodes(2) }, { pools: { a: { minRunners: 1 } } });
  const trust = async () =>
    (await sim.admin.kube.get<any>(paths.configMaps("berth-jobs", "berth-trust"))).data["ca.crt"];
  await sim.ready();
  const before = await trust();
  const long = sim.queue("a", 1, HOUR);
  await running(sim, long);
  await sim.admin.kube.remove(paths.secrets("berth", "berth-authority"));
  await until("there is a new CA", async () => (await trust()) !== before);
  for (const wires of sim.programs.wires.values()) {
    wires[0].cut();
    wires[0].mend();
  }
  await succeed(sim.queue("a", 4));
  await sim.admin.cluster("stop", "apiserver");
  const during = sim.queue("a", 4);
  await sim.admin.cluster("start", "apiserver");
  await succeed(during);
  await sim.advance(HOUR, HOUR);
  await succeed(long);
});

test("uninstall ends in bounded time with the coordinator down, and stops the jobs that outlast its wait", async () => {
  const sim = await simulate({ nodes: nodes(1) }, { uninstall: { waitSeconds: 2 }, pools: { a: { minRunners: 2 } } });
  const [job] = sim.queue("a", 1, HOUR);
  await running(sim, [job]);
  await until("two runners are idle", () => idle(sim).length === 2);
  await sim.scaleCoordinators(0);
  await sim.release.uninstall();
  expect(job).toMatchObject({ result: "failed", lost: false });
  expect([sim.github.scaleSets, sim.github.runners, sim.jobPods()]).toEqual([[], [], []]);
});

test("uninstall ends with GitHub down, and says what it could not remove", async () => {
  const sim = await simulate({ nodes: nodes(1) }, { uninstall: { waitSeconds: 1 }, pools: { a: { minRunners: 1 } } });
  await until("a runner is idle", () => idle(sim).length === 1);
  sim.github.faults.hang("*", { times: NEVER });
  await sim.release.uninstall();
  expect(sim.programs.logs.map(({ msg }) => msg)).toContainEqual(
    expect.stringMatching(/^could not remove the scale set a at /),
  );
  expect(sim.jobPods()).toEqual([]);
});
