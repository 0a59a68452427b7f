// A benchmark's own lab of simulated nodes. Each side's controllers are processes of their own; kubelets, GitHub,
// runners, and Berth's agents and supervisors share this one.
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Status } from "../../../shared/protocol/status.ts";
import { SERVICE_ACCOUNT_DIR } from "../../../shared/kube/access.ts";
import { PORT } from "../../../shared/config/release.ts";
import { DAY, MINUTE, pause } from "../../../shared/runtime/time.ts";
import { Admin, ROOT } from "../../lab/admin.ts";
import { type GitHub, type GitHubOptions, type Job, startGitHub } from "../../lab/github/index.ts";
import { LabRelease } from "../../lab/release.ts";
import { SimClock } from "../../lab/sim/clock.ts";
import { Kubelets, type Program } from "../../lab/sim/kubelet.ts";
import type { NodeSpec } from "../../lab/sim/nodes.ts";
import { BerthPrograms } from "../../lab/sim/programs.ts";
import { until } from "../../lab/until.ts";
import { GITHUB } from "../github.ts";
import { cpuSeconds } from "../proc.ts";
import { sum } from "../stats.ts";
import { Processes } from "./processes.ts";

/** Selects the node of the controllers, which takes no jobs. */
export const ON_SYSTEM_NODE = { nodeSelector: { system: "true" } };
export const ON_JOB_NODES = { nodeSelector: { "berth.dev/enabled": "true" } };

const SYSTEM_NODE: NodeSpec = { name: "system", labels: { "berth.dev/enabled": null, system: "true" } };

export interface StageOptions {
  nodes: NodeSpec[];
  github?: GitHubOptions;
  /** For the cluster's `up`. */
  env?: Record<string, string>;
}

export class Stage {
  readonly admin: Admin;
  readonly github: GitHub;
  readonly kubelets: Kubelets;
  readonly programs: BerthPrograms;
  readonly processes: Processes;
  readonly release: LabRelease;
  /** The runners' clock, which nothing else reads. */
  readonly jobClock = new SimClock();
  #coordinator: any;

  private constructor(admin: Admin, github: GitHub) {
    const { signal } = admin.scope;
    this.admin = admin;
    this.github = github;
    this.kubelets = new Kubelets(admin, this.jobClock, signal);
    this.programs = new BerthPrograms(admin, this.kubelets, this.jobClock, signal);
    this.processes = new Processes(admin);
    this.release = new LabRelease(admin, github.url);
    this.kubelets.launchers.push(
      (pod, _, life) => (pod.spec.containers[0].name === "coordinator" ? this.#coordinate(pod, life) : undefined),
      this.programs.launcher,
    );
  }

  static async use<T>({ nodes, github, env }: StageOptions, work: (stage: Stage) => Promise<T>): Promise<T> {
    const admin = await Admin.controlPlane(join(tmpdir(), `berth-bench-${randomUUID().slice(0, 8)}`), env);
    const stage = new Stage(admin, await startGitHub({ ...GITHUB, ...github }));
    try {
      await stage.kubelets.watch();
      await Promise.all([SYSTEM_NODE, ...nodes].map((node) => stage.kubelets.addNode(node)));
      return await work(stage);
    } finally {
      admin.scope.abort();
      await Promise.all([stage.github.close(), admin.cluster("down")]);
    }
  }

  /** With one coordinator, as ARC has one controller. Resolves when each pool and each node can take jobs. */
  async installBerth(values: object): Promise<void> {
    await this.release.prepare();
    await this.release.helm({ ...values, coordinator: { replicas: 1, ...ON_SYSTEM_NODE } });
    await this.untilStatus("pools and agents are ready", isReady);
  }

  fromCoordinator(port: number, path: string): Promise<Response> {
    const host = this.programs.address(this.#coordinator.metadata.name);
    return fetch(`http://${host}:${port}${path}`, { headers: { connection: "close" } });
  }

  /** Status is dear in a large cluster, so each question is followed by a pause of thrice its length, up to a limit. */
  async untilStatus(what: string, holds: (status: Status) => boolean): Promise<void> {
    const ask = async () => {
      const begunAt = performance.now();
      if (holds((await (await this.fromCoordinator(PORT.status, "/status.json")).json()) as Status)) return true;
      await pause(Math.min(250, 3 * (performance.now() - begunAt)));
      return false;
    };
    await until(what, ask, 10 * MINUTE);
  }

  get coordinatorPid(): number | undefined {
    return [...this.processes.running].find(([, name]) => name === "coordinator")?.[0];
  }

  killCoordinator(): void {
    this.kubelets.kill(this.#coordinator, { downMs: 0 });
  }

  /** Queues a job for each label at once, and resolves when all run. They run until `finishJobs`. */
  async startJobs(labels: string[]): Promise<Job[]> {
    const jobs = labels.map((label) => this.github.queue({ labels: [label], simulate: { ms: DAY } }));
    await until("all jobs run", () => jobs.every(({ state }) => state === "running"), 20 * MINUTE);
    return jobs;
  }

  finishJobs(): void {
    this.jobClock.advance(DAY);
  }

  /** Returns a function that says which processes have used how much CPU since. */
  meter(): () => string {
    const daemons = ["apiserver", "etcd", "scheduler", "controller-manager"].map((name): [number, string] => [
      Number.parseInt(readFileSync(join(this.admin.directory, "processes", name), "utf8"), 10),
      name,
    ]);
    const sample = () =>
      [...this.processes.running, [process.pid, "benchmark"] as const, ...daemons].map(([pid, name]) => ({
        pid,
        name,
        seconds: cpuSeconds(pid),
      }));
    const before = new Map(sample().map(({ pid, seconds }) => [pid, seconds]));
    const loop = performance.eventLoopUtilization();
    return () => {
      const used = [...Map.groupBy(sample(), ({ name }) => name)].map(
        ([name, group]) =>
          `${name} ${sum(group.map(({ pid, seconds }) => seconds - (before.get(pid) ?? 0))).toFixed(1)}`,
      );
      const busy = Math.round(100 * performance.eventLoopUtilization(loop).utilization);
      return `CPU seconds: ${used.join(", ")}; the benchmark's thread was busy ${busy}% of the time`;
    };
  }

  /** The bundle, started as its image and its pod say. */
  async #coordinate(pod: any, signal: AbortSignal): Promise<Program> {
    this.#coordinator = pod;
    const { root, args, env } = await this.processes.sandbox(pod);
    const [, entrypoint = ""] =
      /^ENTRYPOINT (.*)$/m.exec(readFileSync(join(ROOT, "Dockerfile.coordinator"), "utf8")) ?? [];
    const words = [
      ...JSON.parse(entrypoint).map((word: string) => word.replace(/^\/app/, join(ROOT, "dist/coordinator"))),
      ...args,
      `--host=${this.programs.address(pod.metadata.name)}`,
      `--service-account-dir=${join(root, SERVICE_ACCOUNT_DIR)}`,
    ];
    return this.processes.start(pod, words, env, signal);
  }
}

export const isReady = ({ pools, nodes }: Status): boolean =>
  pools.length > 0 &&
  pools.every(({ room, github }) => room && github.healthy) &&
  nodes.every(({ state }) => state !== "no-agent");
