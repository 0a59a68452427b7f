// test/run runs this file twice: on a cluster that can resize pods, and on one that cannot.
import { expect, test } from "vitest";
import { paths } from "../../shared/kube/paths.ts";
import { podRoom } from "../../shared/pods/room.ts";
import { until } from "../lab/until.ts";
import { expectSuccess, GLIBC, gate, sized, useRelease } from "./support.ts";

const onN2 = { template: { spec: { nodeSelector: { "kubernetes.io/hostname": "n2" } } } };
const pool = (cpu: string, maxRunners: number) => ({
  mode: "kubernetes",
  maxRunners,
  runner: { ...sized("100m"), ...onN2 },
  workflow: sized(cpu, "128Mi"),
});
const lab = useRelease("fit", {
  coordinator: { nodeSelector: { "kubernetes.io/hostname": "n1" } },
  pools: { tenth: pool("600m", 10), three: pool("3", 3) },
});

const neighbour = (name: string) => lab.real.admin.kube.get<any>(paths.pods("default", name));
const dismiss = (name: string) => lab.real.admin.kubectl("delete", "pod", name);

async function freeCpu(): Promise<number> {
  const pods = await lab.real.admin.kube.list<any>(paths.allPods, {
    fieldSelector: "spec.nodeName=n2,status.phase!=Succeeded,status.phase!=Failed",
  });
  return pods.reduce((free, pod) => free - (podRoom(pod).cpu ?? 0), 8000);
}

test("with the node exactly full and a rival waiting, 30 container jobs of 30 keep their room", async () => {
  const { real } = lab;
  const canResize = JSON.stringify(await real.admin.kube.get("/api/v1")).includes("pods/resize");
  await until("earlier tests' pods have left", async () => (await freeCpu()) === 7980);
  await real.neighbour("filler", "n2", { cpu: "980m" });
  for (let wave = 0; wave < 3; wave++) {
    const door = await gate();
    const jobs = Array.from({ length: 10 }, () => real.queue("tenth", [door.wait], GLIBC));
    await until("the node is exactly full", async () => (await freeCpu()) <= 0);
    await real.neighbour("rival", "n2", { cpu: "100m" });
    for (const job of jobs) await real.printed(job, "waiting");
    const holders = () =>
      jobs.map(({ runnerName = "" }) => ({
        room: real.seen.get(runnerName).spec.initContainers[0].resources.requests.cpu,
        job: real.seen.get(`${runnerName}-workflow`).status.containerStatuses?.[0].resources?.requests.cpu ?? "0",
      }));
    if (canResize)
      await until("each workflow pod has its requests", () => holders().every(({ job }) => job === "600m"));
    else
      await until("the agent says that it cannot resize", async () =>
        (await real.logs()).includes("this cluster cannot resize pods"),
      );
    expect(holders()).toEqual(Array(10).fill(canResize ? { room: "0", job: "600m" } : { room: "600m", job: "0" }));
    expect((await neighbour("rival")).spec.nodeName).toBeUndefined();
    await dismiss("rival");
    door.open();
    expectSuccess(...(await Promise.all(jobs.map((job) => job.done))));
    await real.quiet();
  }
  expect([...real.seen.values()].filter(({ status }) => status.reason)).toEqual([]);
  await dismiss("filler");
});

test("of three 3-CPU jobs on 8 CPUs with a neighbour arriving mid-start, one waits and none fails", async () => {
  const { real } = lab;
  const door = await gate();
  const jobs = Array.from({ length: 3 }, () => real.queue("three", [door.wait], GLIBC));
  await until("two berths are bound", async () => (await freeCpu()) < 2000);
  await real.neighbour("late", "n2", { cpu: "1700m" });
  await until(
    "two jobs run beside the neighbour",
    async () =>
      jobs.filter(({ log }) => log.includes("\nwaiting")).length === 2 && (await neighbour("late")).spec.nodeName,
  );
  expect(jobs.filter(({ startedAt }) => startedAt)).toHaveLength(2);
  door.open();
  expectSuccess(...(await Promise.all(jobs.map((job) => job.done))));
  expect((await neighbour("late")).status.phase).toBe("Running");
});
