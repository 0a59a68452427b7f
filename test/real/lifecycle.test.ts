import { expect, onTestFinished, test } from "vitest";
import { Real } from "../lab/real.ts";
import { until } from "../lab/until.ts";
import { expectSuccess, GLIBC, gate, sized, useRelease } from "./support.ts";

const lab = useRelease("cycle");
const containers = (cpu: string) => ({ mode: "kubernetes", minRunners: 1, runner: sized("50m"), workflow: sized(cpu) });

/** Every object of the cluster that names the release, other than what the user made. */
async function residue({ admin, release }: Real): Promise<string[]> {
  const kinds = (await admin.kubectl("api-resources", "--verbs=list", "-o", "name")).trim().split("\n");
  const columns = "custom-columns=K:.kind,NS:.metadata.namespace,N:.metadata.name,C:.spec.claimRef.namespace";
  // Kubernetes' own Events about our pods expire by themselves.
  const all = await admin.kubectl(
    "get",
    kinds.filter((kind) => !kind.startsWith("events")).join(","),
    "-A",
    "--no-headers",
    "-o",
    columns,
  );
  const users = /^Namespace +<none> +\w+ |berth-github|kube-root-ca.crt|ServiceAccount +\w+ +default/;
  return all.split("\n").filter((line) => line.includes(release.name) && !users.test(line));
}

test("upgrade and rollback under load fail no job, and uninstall leaves nothing", async () => {
  const { real } = lab;
  const { admin, release, github } = real;
  for (const node of ["n1", "n2"]) {
    for (const program of ["agent", "coordinator"]) {
      const tag = (version: string) => `lab.test/berth-${program}:${version}`;
      await admin.cluster("ctr", node, "images", "tag", "--force", tag("dev"), tag("next"));
    }
  }
  await real.install({ pools: { k: containers("200m"), old: { runner: sized("100m") } } });
  const door = await gate();
  const long = [
    real.queue("k", [door.wait, { uses: "docker://lab.test/echo:1" }], GLIBC),
    real.queue("old", [door.wait]),
  ];
  for (const job of long) await real.printed(job, "waiting");
  const warm = await until("a runner is idle", () => github.runners.find(({ state }) => state === "idle"));

  let loading = true;
  const load = (async () => {
    const jobs = [];
    while (loading) jobs.push(await real.job("k", ["sleep 1"], GLIBC));
    return jobs;
  })();
  const next = {
    agent: { image: "lab.test/berth-agent:next" },
    coordinator: { image: "lab.test/berth-coordinator:next" },
  };
  await real.install({ ...next, pools: { k: containers("300m") } });
  await until("the new shape is warm", async () =>
    (await release.pods("runner")).some(({ spec }) => spec.initContainers?.[0].resources.requests.cpu === "300m"),
  );
  // The old warm runner is retired, unless it has taken a job of the load, which may still be running.
  await until("the old warm runner is gone", () => warm.state === "removed");
  expect(github.scaleSets.map(({ name }) => name)).toContain("old");
  await admin.helm(["rollback", release.name, "-n", release.namespace, "--wait"]);
  await real.install({ ...next, pools: { k: containers("300m") }, uninstall: { waitSeconds: 120 } });
  loading = false;
  door.open();
  expectSuccess(...(await load), ...(await Promise.all(long.map((job) => job.done))));
  await until("the removed pool's scale set is gone", () => github.scaleSets.length === 1);

  const last = await gate();
  const running = real.queue("k", [last.wait], GLIBC);
  await real.printed(running, "waiting");
  const uninstalling = release.uninstall();
  await until("the idle runner is removed", () => github.runners.length === 1);
  last.open();
  await uninstalling;
  expectSuccess(running);
  expect([github.scaleSets, github.runners]).toEqual([[], []]);
  await until("nothing is left", async () => (await residue(real)).length === 0).catch(() => {});
  expect(await residue(real)).toEqual([]);
});

test("helm template is deterministic, its output runs jobs, and two releases share the nodes", async () => {
  const first = await Real.start("gitops");
  const second = await Real.start("helmed");
  const values = { pools: { k: { ...containers("200m"), minRunners: 0 } } };
  const manifests = await first.release.template(values, "--no-hooks");
  onTestFinished(async () => {
    await first.admin.kubectl("delete", "-n", "gitops", "deployments,daemonsets", "--all");
    await first.admin.kubectl("delete", "namespace", "gitops-jobs", "--wait=false");
    await Promise.all([first.stop(), second.stop()]);
  });
  expect(await first.release.template(values, "--no-hooks")).toBe(manifests);
  await Promise.all([first.admin.apply(manifests), second.install(values)]);
  expectSuccess(
    ...(await Promise.all([first, second, first, second].map((real) => real.job("k", ["sleep 1"], GLIBC)))),
  );
});
