import { afterEach, expect, onTestFinished, test } from "vitest";
import { BUSYBOX } from "../lab/release.ts";
import { until } from "../lab/until.ts";
import { expectSuccess, GLIBC, gate, sized, useRelease } from "./support.ts";

const onN2 = { template: { spec: { nodeSelector: { "kubernetes.io/hostname": "n2" } } } };
const values = (minRunners: number) => ({
  coordinator: { nodeSelector: { "kubernetes.io/hostname": "n1" } },
  pools: { k: { mode: "kubernetes", minRunners, runner: { ...sized("100m"), ...onN2 }, workflow: sized("500m") } },
});
const lab = useRelease("eviction", values(1));

afterEach(async () => {
  await lab.real.admin.kubectl("patch", "node", "n2", "-p", '{"spec":{"unschedulable":false,"taints":[]}}');
});

const idleRunner = () => until("a runner is idle", () => lab.real.github.runners.find(({ state }) => state === "idle"));

test("kubectl drain removes the idle runner, waits for the container job, and then completes", async () => {
  const { real } = lab;
  const door = await gate();
  const job = real.queue("k", [door.wait, { uses: "docker://lab.test/echo:1" }], GLIBC);
  await real.printed(job, "waiting");
  const idle = await idleRunner();
  let drained = false;
  // The workspace is a claim, and the pods have owners: neither --force nor --delete-emptydir-data is needed.
  const draining = real.admin.kubectl("drain", "n2", "--ignore-daemonsets").then(() => (drained = true));
  await until(
    "the idle runner has left",
    async () => !(await real.release.pods("runner")).some(({ metadata }) => metadata.name === idle.name),
  );
  expect(idle.removedBy).toBe("api");
  expect([drained, job.result]).toEqual([false, undefined]);
  door.open();
  expectSuccess(await job.done);
  await draining;
});

test("a graceful delete of a busy runner pod and its workflow pod lets the job finish", async () => {
  const { real } = lab;
  const door = await gate();
  const job = real.queue("k", [door.wait, "sleep 3", { uses: "docker://lab.test/echo:1" }], GLIBC);
  await real.printed(job, "waiting");
  await real.admin.kubectl(
    "delete",
    "pods",
    "-n",
    real.release.jobNamespace,
    "-l",
    `berth.dev/berth=${job.runnerName}`,
    "--wait=false",
  );
  door.open();
  expectSuccess(await job.done);
  await until(
    "its pods are gone",
    async () => !(await real.release.pods()).some(({ metadata }) => metadata.name.startsWith(job.runnerName)),
  );
});

test.for([
  [
    "a short grace period",
    (pod: string) => ["delete", "pod", "-n", "eviction-jobs", pod, "--grace-period=18", "--wait=false"],
    "its pod is being deleted",
  ],
  [
    "a spot notice",
    () => ["taint", "node", "n2", "cloud.google.com/impending-node-termination=:NoSchedule"],
    "its node has a spot notice",
  ],
] as const)(
  "a job that must die by %s is stopped properly, so GitHub fails it without waiting for its lease",
  async ([, command, reason]) => {
    const { real } = lab;
    const job = real.queue("k", ["echo waiting; sleep 600"], GLIBC);
    await real.printed(job, "waiting");
    await real.admin.kubectl(...command(job.runnerName ?? ""));
    expect(await job.done).toMatchObject({ result: "failed", lost: false });
    expect(job.log).toContain(`##[error]Berth: the job was stopped, as ${reason}`);
    await until("the reason is logged", async () => (await real.logs()).includes(`the job was stopped, as ${reason}`));
  },
);

test("an overprovisioning pod gives way to container jobs on a full node", async () => {
  const { admin, seen } = lab.real;
  const labels = { app: "filler" };
  const containers = [{ name: "c", image: BUSYBOX, ...sized("6800m") }];
  const spec = { ...onN2.template.spec, priorityClassName: "filler", containers };
  await admin.apply(
    { apiVersion: "scheduling.k8s.io/v1", kind: "PriorityClass", metadata: { name: "filler" }, value: -1 },
    {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata: { name: "filler", namespace: "default" },
      spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
    },
  );
  onTestFinished(async () => {
    await admin.kubectl("delete", "deployment", "filler", "--cascade=foreground");
  });
  await admin.kubectl("rollout", "status", "deployment/filler");
  const door = await gate();
  const jobs = Array.from({ length: 3 }, () => lab.real.queue("k", [door.wait], GLIBC));
  for (const job of jobs) await lab.real.printed(job, "waiting");
  door.open();
  expectSuccess(...(await Promise.all(jobs.map((job) => job.done))));
  const pods = [...seen.values()];
  expect(pods.map(({ metadata }) => metadata.labels["berth.dev/role"])).toEqual(
    expect.arrayContaining(["fence", "usher"]),
  );
  expect(pods.filter(({ status }) => status.reason?.startsWith("OutOf"))).toEqual([]);
});

test("a job whose node loses its label can still start containers", async () => {
  const { real } = lab;
  const door = await gate();
  const job = real.queue("k", [door.wait, "sleep 4", { uses: "docker://lab.test/echo:1" }], GLIBC);
  await real.printed(job, "waiting");
  await real.admin.kubectl("label", "node", "n2", "berth.dev/enabled-");
  door.open();
  await job.done;
  await real.admin.kubectl("label", "node", "n2", "berth.dev/enabled=true");
  expectSuccess(job);
});
