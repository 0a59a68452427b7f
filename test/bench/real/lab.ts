// A benchmark's own lab of real nodes.
import { spawnSync } from "node:child_process";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { MINUTE } from "../../../shared/runtime/time.ts";
import { ROOT, run } from "../../lab/admin.ts";
import type { Job } from "../../lab/github/index.ts";
import { Real } from "../../lab/real.ts";
import { until } from "../../lab/until.ts";
import { GITHUB } from "../github.ts";
import { ARC_IMAGE } from "../peers/arc.ts";
import { say } from "../result.ts";

export interface RealNodes {
  count: number;
  cpu?: number;
}

/** The image of container jobs. It has the tools that every hook needs. */
export const JOB_IMAGE = "lab.test/glibc:1";

/**
 * Returns only in a process on the lab's network. Any other brings the lab up, runs its own command line there, takes
 * the lab down, and exits as that run did.
 */
export async function enterRealLab({ count, cpu = 16 }: RealNodes): Promise<void> {
  if (process.env.BENCH_IN_LAB) return;
  const cluster = join(ROOT, "test/lab/cluster/cluster");
  const env = {
    LAB: join(tmpdir(), `berth-bench-${process.pid}`),
    LAB_OWNER: String(process.pid),
    LAB_NODE_CPU: String(cpu),
    LAB_NODE_MEMORY: "64Gi",
    LAB_NODE_PODS: "200",
  };
  say("bringing the lab up");
  await run(join(ROOT, "test/lab/boot"), [String(count)], { env });
  const { status } = spawnSync(cluster, ["run", process.execPath, ...process.argv.slice(1)], {
    env: { ...process.env, ...env, BENCH_IN_LAB: "1" },
    stdio: "inherit",
  });
  await run(cluster, ["down"], { env });
  process.exit(status ?? 1);
}

/** Berth with these pools, each of which polls GitHub. */
export async function installBerth(pools: Record<string, object>): Promise<Real> {
  const real = await Real.start("berth", { ...GITHUB, route: "address" });
  await real.install({ pools });
  for (const pool of Object.keys(pools)) {
    await until(`${pool} polls`, () => real.github.scaleSet(pool).session?.polls.size);
  }
  return real;
}

export async function loadArcImage(directory: string): Promise<void> {
  const name = `${ARC_IMAGE.repository.replace("lab.test/", "")}:${ARC_IMAGE.tag}`;
  await run(join(import.meta.dirname, "pack"), [name, join(directory, "bin")]);
}

export async function ended(job: Job): Promise<Job> {
  await until(`a job on ${job.spec.labels[0]} ends`, () => job.result, 5 * MINUTE);
  return job;
}

/** Waits until the last turn's pods and volumes are gone, whoever made them. */
export async function settle({ admin: { kube } }: Real, namespaces: string[]): Promise<void> {
  const kinds = ["/api/v1/persistentvolumes", ...namespaces.map((name) => `/api/v1/namespaces/${name}/pods`)];
  const left = async () => (await Promise.all(kinds.map((path) => kube.list(path, { limit: 1 })))).flat();
  await until("the last turn's pods and volumes are gone", async () => (await left()).length === 0, 5 * MINUTE);
}
