// Simulated nodes on a real API server, scheduler and controller manager, with the GitHub stand-in. It needs no root.
import { randomUUID } from "node:crypto";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Status } from "../../../shared/protocol/status.ts";
import { PORT } from "../../../shared/config/release.ts";
import { paths } from "../../../shared/kube/paths.ts";
import { Admin } from "../admin.ts";
import { type GitHub, type GitHubOptions, type Job, type JobSpec, startGitHub } from "../github/index.ts";
import { LabRelease } from "../release.ts";
import { until } from "../until.ts";
import { SimClock } from "./clock.ts";
import { Kubelets } from "./kubelet.ts";
import type { NodeSpec } from "./nodes.ts";
import { BerthPrograms } from "./programs.ts";
import { unfinishedInCluster, unfinishedInCoordinator } from "./unfinished.ts";

/** Runs the coordinator and no jobs. */
const SYSTEM_NODE: NodeSpec = { name: "system", cpu: 64, labels: { "berth.dev/enabled": null, system: "true" } };

export interface SimOptions {
  nodes?: NodeSpec[];
  github?: GitHubOptions;
  /** For the cluster's `up`. */
  env?: Record<string, string>;
}

function expectNone(unfinished: Iterable<string>): void {
  for (const reason of unfinished) throw new Error(reason);
}

export class Sim {
  readonly clock: SimClock;
  readonly admin: Admin;
  readonly github: GitHub;
  readonly kubelets: Kubelets;
  readonly programs: BerthPrograms;
  readonly release: LabRelease;
  readonly #installed = new Set<LabRelease>();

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
    this.#installed.add(release);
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

  /** A request to the release's leader. */
  async get(port: number, path: string, release = this.release): Promise<Response> {
    return this.#getFrom(await release.leader(), port, path);
  }

  #getFrom(pod: string, port: number, path: string): Promise<Response> {
    return fetch(`http://${this.programs.address(pod)}:${port}${path}`, { headers: { connection: "close" } });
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

  /** Skips time at once, whatever is under way. */
  skip(ms: number): void {
    this.clock.advance(ms);
    this.github.tick();
  }

  /** Skips time in steps. Everything catches up before the first step, and after each. */
  async advance(ms: number, stepMs = 30_000): Promise<void> {
    await this.catchUp();
    for (let left = ms; left > 0; left -= stepMs) {
      this.skip(Math.min(left, stepMs));
      await this.catchUp();
    }
  }

  /**
   * Waits until nothing is under way but what waits for the clock, and each leader has looked at that state and begun
   * nothing. After this, a test may check that something has not happened.
   */
  async catchUp(): Promise<void> {
    const hasCaughtUp = async () => {
      expectNone(unfinishedInCluster(this));
      for (const release of this.#installed) {
        if (this.ownPods("coordinator", release).length === 0) continue;
        const leader = await release.leader();
        expectNone(unfinishedInCoordinator(this, release, await this.#freshStatus(leader)));
        await this.#nextPass(leader);
        expectNone(unfinishedInCoordinator(this, release, await this.#freshStatus(leader)));
      }
      expectNone(unfinishedInCluster(this));
      return true;
    };
    await until("the control plane and the programs have caught up", hasCaughtUp, 180_000);
  }

  /** Waits for one more pass of a leader's reconciler. */
  async #nextPass(leader: string): Promise<void> {
    const passes = async () => {
      const metrics = await (await this.#getFrom(leader, PORT.health, "/metrics")).text();
      return Number(/^berth_pass_seconds_count (\d+)/m.exec(metrics)?.[1]);
    };
    const before = await passes();
    // A change to a Node starts a pass at once, which saves waiting for the periodic one.
    const metadata = { annotations: { "lab.test/touched": randomUUID() } };
    await this.admin.kube.patch(`${paths.nodes}/${SYSTEM_NODE.name}`, { metadata });
    await until("the leader has made a pass", async () => (await passes()) > before, 10_000);
  }

  /** A leader's status as of now or later. It repeats its last answer for a while, to bound the cost of readers. */
  #freshStatus(leader: string): Promise<Status> {
    const askedAt = this.clock.now();
    const ifFresh = async () => {
      const status = (await (await this.#getFrom(leader, PORT.status, "/status.json")).json()) as Status;
      return status.now >= askedAt && status;
    };
    return until("the leader tells its status", ifFresh, 2000);
  }

  /** The pods of the job namespace, from the kubelets' own watch. */
  jobPods(role?: string, release = this.release): any[] {
    const ours = ({ metadata }: any) =>
      metadata.namespace === release.jobNamespace && (!role || metadata.labels?.["berth.dev/role"] === role);
    return [...this.kubelets.pods.values()].filter(ours);
  }

  /** The release's agents or coordinators, from the kubelets' own watch. */
  ownPods(component: "agent" | "coordinator", release = this.release): any[] {
    const ours = ({ metadata }: any) =>
      metadata.namespace === release.namespace && metadata.labels?.["app.kubernetes.io/component"] === component;
    return [...this.kubelets.pods.values()].filter(ours);
  }

  podOf(job: Job): any {
    return this.jobPods("runner").find(({ metadata }) => metadata.name === job.runnerName);
  }

  /** Waits until that many coordinator pods exist. */
  async scaleCoordinators(replicas: number): Promise<void> {
    await this.admin.kubectl("scale", "-n", "berth", "deployment/berth-coordinator", `--replicas=${replicas}`);
    await until(`there are ${replicas} coordinators`, () => this.ownPods("coordinator").length === replicas);
  }

  /** Returns whether there was a leader's process to kill. */
  async killLeader(downMs?: number): Promise<boolean> {
    const leader = await this.release.leader();
    const pod = this.ownPods("coordinator").find(({ metadata }) => metadata.name === leader);
    return pod !== undefined && this.kubelets.kill(pod, { downMs });
  }

  async stop(): Promise<void> {
    this.admin.scope.abort();
    await Promise.all([this.github.close(), this.admin.cluster("down")]);
  }
}

export const nodes = (count: number, spec: Partial<NodeSpec> = {}, prefix = "s"): NodeSpec[] =>
  Array.from({ length: count }, (_, index) => ({ ...spec, name: `${prefix}${index + 1}` }));
