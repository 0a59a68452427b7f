// Simulated nodes on a real API server, scheduler and controller manager, with the GitHub stand-in. It needs no root.
import { randomUUID } from "node:crypto";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Status } from "../../../shared/protocol/status.ts";
import { PORT } from "../../../shared/config/release.ts";
import { Admin } from "../admin.ts";
import { type GitHub, type GitHubOptions, type Job, type JobSpec, startGitHub } from "../github/index.ts";
import { LabRelease } from "../release.ts";
import { until } from "../until.ts";
import { SimClock } from "./clock.ts";
import { Kubelets } from "./kubelet.ts";
import type { NodeSpec } from "./nodes.ts";
import { BerthPrograms } from "./programs.ts";

/** Runs the coordinator and no jobs. */
const SYSTEM_NODE: NodeSpec = { name: "system", cpu: 64, labels: { "berth.dev/enabled": null, system: "true" } };

export interface SimOptions {
  nodes?: NodeSpec[];
  github?: GitHubOptions;
  /** For the cluster's `up`. */
  env?: Record<string, string>;
}

export class Sim {
  readonly clock: SimClock;
  readonly admin: Admin;
  readonly github: GitHub;
  readonly kubelets: Kubelets;
  readonly programs: BerthPrograms;
  readonly release: LabRelease;

  private constructor(admin: Admin, github: GitHub, clock: SimClock) {
    this.admin = admin;
    this.github = github;
    this.clock = clock;
    this.kubelets = new Kubelets(admin, clock, admin.scope.signal);
    this.programs = new BerthPrograms(admin, this.kubelets, clock, admin.scope.signal);
    this.kubelets.launchers.push(this.programs.launcher);
    this.release = new LabRelease(admin, github.url);
    if (process.env.LAB_LOG) this.programs.onLog = (line) => process.stderr.write(`${JSON.stringify(line)}\n`);
  }

  static async start({ nodes = [], github, env }: SimOptions = {}): Promise<Sim> {
    const clock = new SimClock();
    const admin = await Admin.controlPlane(join(tmpdir(), `berth-sim-${randomUUID().slice(0, 8)}`), env);
    const sim = new Sim(admin, await startGitHub({ ...github, now: clock.now }), clock);
    await Promise.all([sim.kubelets.watch(), sim.addNodes([SYSTEM_NODE, ...nodes]), sim.release.prepare()]);
    return sim;
  }

  async addNodes(nodes: NodeSpec[]): Promise<void> {
    await Promise.all(nodes.map((node) => this.kubelets.addNode(node)));
  }

  /** Installs or upgrades, and waits for a leader. Unless the values say otherwise, it runs on the system node. */
  async install(values: any, release = this.release): Promise<void> {
    await release.helm({
      ...values,
      jobs: { idleSeconds: 1, ...values.jobs },
      coordinator: { nodeSelector: { system: "true" }, ...values.coordinator },
    });
    await until("a coordinator leads", () => this.status(release));
  }

  /** Waits until each pool can start berths, and each open node has its agent. */
  async ready(release = this.release): Promise<void> {
    await until(
      "pools and agents are ready",
      async () => {
        const { pools, nodes } = await this.status(release);
        return (
          pools.every(({ room, github }) => room && github.healthy) && nodes.every(({ state }) => state !== "no-agent")
        );
      },
      300_000,
    );
  }

  async get(port: number, path: string, release = this.release): Promise<Response> {
    return fetch(`http://${this.programs.address(await release.leader())}:${port}${path}`, {
      headers: { connection: "close" },
    });
  }

  async status(release = this.release): Promise<Status> {
    return (await this.get(PORT.status, "/status.json", release)).json() as Promise<Status>;
  }

  async pool(name: string) {
    return (await this.status()).pools.find((pool) => pool.name === name) as Status["pools"][number];
  }

  queue(pool: string, count = 1, ms = 0, spec: Partial<JobSpec> = {}): Job[] {
    return Array.from({ length: count }, () => this.github.queue({ labels: [pool], simulate: { ms }, ...spec }));
  }

  /** Skips time in steps, and lets the programs see each one. */
  async advance(ms: number, stepMs = 30_000, restMs = 60): Promise<void> {
    for (let left = ms; left > 0; left -= stepMs) {
      this.clock.advance(Math.min(left, stepMs));
      this.github.tick();
      await sleep(restMs);
    }
  }

  /** The pods of the job namespace, from the kubelets' own watch. */
  jobPods(role?: string, release = this.release): any[] {
    const ours = ({ metadata }: any) =>
      metadata.namespace === release.jobNamespace && (!role || metadata.labels?.["berth.dev/role"] === role);
    return [...this.kubelets.pods.values()].filter(ours);
  }

  podOf(job: Job): any {
    return this.jobPods("runner").find(({ metadata }) => metadata.name === job.runnerName);
  }

  async killLeader(downMs?: number): Promise<void> {
    const leader = await this.release.leader();
    this.kubelets.kill(
      (await this.release.ownPods("coordinator")).find(({ metadata }) => metadata.name === leader),
      { downMs },
    );
  }

  async stop(): Promise<void> {
    this.admin.scope.abort();
    await Promise.all([this.github.close(), this.admin.cluster("down")]);
  }
}

export const nodes = (count: number, spec: Partial<NodeSpec> = {}, prefix = "s"): NodeSpec[] =>
  Array.from({ length: count }, (_, index) => ({ ...spec, name: `${prefix}${index + 1}` }));
