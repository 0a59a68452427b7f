import { expect, test } from "vitest";
import { paths } from "../../shared/kube/paths.ts";
import { nodes, type Sim } from "../lab/sim/index.ts";
import { until } from "../lab/until.ts";
import { HOUR, MINUTE, problem, running, simulate, skipUntil, succeed } from "./support.ts";

const hasNoProblem = async (sim: Sim) => (await sim.status()).problems.length === 0;

test("with the values' ConfigMap missing, a new leader says so and runs the last good values", async () => {
  const sim = await simulate({ nodes: nodes(1) }, { coordinator: { replicas: 1 }, pools: { a: {} } });
  await sim.ready();
  await sim.admin.kube.remove(paths.configMaps("berth", "berth-config"));
  await problem(sim, undefined, "Config");
  await sim.killLeader();
  await until("a new term has begun", () => sim.programs.logs.filter(({ msg }) => msg === "leading").length === 2);
  expect(await problem(sim, undefined, "Config")).toMatch(
    /the last good one stays: the ConfigMap berth-config is gone/,
  );
  await succeed(sim.queue("a"));
});

test("a failed re-run is a problem only while a lost job waits for it", async () => {
  const sim = await simulate({ nodes: nodes(1) }, { pools: { a: { reruns: 1 } } });
  const spec = (name: string) => ({ name, labels: ["a"], simulate: { ms: 9 * HOUR } });
  const [lost, sibling] = sim.github.queueRun([spec("lost"), spec("sibling")]);
  await running(sim, [lost, sibling]);
  sim.github.faults.fail("getRun", { status: 403, times: Number.POSITIVE_INFINITY });
  await sim.admin.kube.remove(paths.pods("berth-jobs", lost.runnerName), 5);
  expect(await problem(sim, "a", "Rerun")).toMatch(/a lost job cannot be re-run: .*Actions: write/);

  // A cancelled run is never re-run, so no success follows that could clear the problem.
  sim.github.cancel(sibling);
  sim.github.faults.clear();
  await skipUntil(sim, "the problem is over", () => hasNoProblem(sim), MINUTE);
  expect(lost.rerun).toBeUndefined();
});

test("a changed pool whose dry run gets a 5xx says so, and runs jobs on its earlier pods until the check passes", async () => {
  const withCpu = (cpu: number) => ({ pools: { a: { runner: { resources: { requests: { cpu } } } } } });
  const sim = await simulate({ nodes: nodes(1) }, withCpu(1));
  await sim.ready();
  // The API server answers 500 when a webhook's Service does not exist.
  await sim.admin.apply({
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: "ValidatingWebhookConfiguration",
    metadata: { name: "broken" },
    webhooks: [
      {
        name: "broken.lab.test",
        clientConfig: { service: { namespace: "berth", name: "absent" } },
        rules: [{ operations: ["CREATE"], apiGroups: [""], apiVersions: ["v1"], resources: ["pods"] }],
        matchConditions: [{ name: "dry-run", expression: "request.dryRun" }],
        sideEffects: "None",
        admissionReviewVersions: ["v1"],
      },
    ],
  });
  const sample = {
    metadata: { name: "sample" },
    spec: { serviceAccountName: "berth-job", containers: [{ name: "a", image: "a" }] },
  };
  const tryPod = () => sim.admin.kube.create(paths.pods("berth-jobs"), sample, { dryRun: "All" });
  await until("dry runs fail", async () => (await tryPod().catch(({ status }) => status)) === 500);

  await sim.install(withCpu(2));
  expect(await problem(sim, "a", "Pods")).toMatch(/new settings cannot be checked.*broken\.lab\.test/);
  await succeed(sim.queue("a"));
  expect((await sim.pool("a")).room?.cpu).toBe(1000);

  await sim.admin.kubectl("delete", "validatingwebhookconfiguration", "broken");
  await skipUntil(sim, "the problem is over", () => hasNoProblem(sim));
  expect((await sim.pool("a")).room?.cpu).toBe(2000);
});

test("once the anchors are made anew, they own all that is made, and jobs run", async () => {
  const values = { pools: { a: { spareRoom: 1 } } };
  const sim = await simulate({ nodes: nodes(1) }, values);
  const { kube } = sim.admin;
  await sim.ready();
  await kube.remove(paths.configMaps("berth-jobs", "berth-anchor"));
  expect(await problem(sim, "a", "Pods")).toMatch(/berth-anchor.* is missing/);
  const leaseUid = async () => (await kube.get<any>(paths.leases("berth", "berth-coordinator"))).metadata.uid;
  const firstLease = await leaseUid();
  await kube.remove(paths.configMaps("berth", "berth-anchor"));
  await until(
    "the garbage collector has taken the Lease",
    async () => (await leaseUid().catch(({ status }) => status)) !== firstLease,
  );
  await sim.install(values);

  const isOwnedByNewAnchor = async (object: any) => {
    const anchor = await kube.get<any>(paths.configMaps(object.metadata.namespace, "berth-anchor"));
    return object.metadata.ownerReferences[0].uid === anchor.metadata.uid;
  };
  await until("the new anchors own what the old ones did", async () => {
    const [programs] = await kube.list(paths.configMaps("berth-jobs"), { labelSelector: "berth.dev/role=programs" });
    const objects = [
      programs,
      sim.jobPods("scout")[0],
      await kube.get(paths.configMaps("berth-jobs", "berth-trust")),
      await kube.get(paths.configMaps("berth", "berth-ledger")),
      await kube.get(paths.secrets("berth", "berth-authority")),
      await kube.get(paths.secrets("berth", "berth-agent-tls")),
      await kube.get(paths.leases("berth", "berth-coordinator")),
    ];
    return (await Promise.all(objects.map(isOwnedByNewAnchor))).every(Boolean);
  });
  const [job] = sim.queue("a", 1, HOUR);
  await running(sim, [job]);
  expect(await isOwnedByNewAnchor(sim.podOf(job))).toBe(true);
  expect(await hasNoProblem(sim)).toBe(true);
  expect(sim.programs.logs.filter(({ msg }) => msg === "leading")).toHaveLength(1);
});
