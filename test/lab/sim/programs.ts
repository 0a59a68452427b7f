// Runs the real agent, coordinator, uninstall hook and supervisor for the pods that land on simulated nodes.
import { supervise } from "../../../inpod/supervisor/supervise.ts";
import { startAgent } from "../../../agent/start.ts";
import { Metrics } from "../../../coordinator/report/metrics.ts";
import { startCoordinator } from "../../../coordinator/start.ts";
import { drain } from "../../../shared/uninstall/drain.ts";
import { Kube } from "../../../shared/kube/client.ts";
import { paths } from "../../../shared/kube/paths.ts";
import { watchOne } from "../../../shared/kube/watch.ts";
import { createLogger } from "../../../shared/runtime/log.ts";
import { namesOf, PORT, type Release } from "../../../shared/config/release.ts";
import type { Stage } from "../../../shared/protocol/messages.ts";
import { onAbort } from "../../../shared/runtime/abort.ts";
import type { Admin } from "../admin.ts";
import type { SimClock } from "./clock.ts";
import type { Exit, Kubelets, Launcher, Program, SimNode } from "./kubelet.ts";
import { simulatedRunner } from "./runner.ts";
import { Wire } from "./wire.ts";

const flag = (pod: any, name: string): string =>
  pod.spec.containers[0].args.find((arg: string) => arg.startsWith(`--${name}=`)).split("=")[1];

export const releaseOf = (pod: any): Release => ({
  name: flag(pod, "release"),
  namespace: flag(pod, "namespace"),
  jobNamespace: flag(pod, "job-namespace"),
});

function stoppable(starting: Promise<{ stop(): Promise<void> }>): Program {
  const { promise, resolve } = Promise.withResolvers<Exit>();
  const crash = (error: Error) => resolve({ code: 1, message: error.message });
  let running: { stop(): Promise<void> } | undefined;
  starting.then((started) => (running = started), crash);
  return {
    ended: promise,
    terminate: () => void Promise.resolve(running?.stop()).then(() => resolve({ code: 0 }), crash),
  };
}

export class BerthPrograms {
  /** The newest log lines of all programs, each with its pod's name. */
  readonly logs: any[] = [];
  /** By pod name: each agent's connection to the coordinator and, with `cuttable`, each program's to the API server. */
  readonly wires = new Map<string, Wire[]>();
  /** The stage of each runner that has started and whose pod still runs, by pod name. */
  readonly runnerStages = new Map<string, Stage>();
  cuttable = false;
  keepLogs = 10_000;
  load = (_node: string) => ({ cpu: 0.1, memory: 0.1 });
  /** For runners, if the GitHub stand-in serves TLS. */
  githubCa: string | undefined;
  onLog: ((line: any) => void) | undefined;
  readonly #admin: Admin;
  readonly #kubelets: Kubelets;
  readonly #clock: SimClock;
  readonly #signal: AbortSignal;
  readonly #addresses = new Map<string, string>();
  readonly #trust = new Map<string, { ca: string; synced?: Promise<void> }>();

  constructor(admin: Admin, kubelets: Kubelets, clock: SimClock, signal: AbortSignal) {
    this.#admin = admin;
    this.#kubelets = kubelets;
    this.#clock = clock;
    this.#signal = signal;
  }

  /** A loopback address of its own for each name. Addresses derive from the API server's port, so that labs on one machine do not share any. */
  address(name: string): string {
    if (!this.#addresses.has(name)) {
      const number = ((Number(new URL(this.#admin.access.server).port) % 2000) + 16) * 8192 + this.#addresses.size + 1;
      this.#addresses.set(name, `127.${number >> 16}.${(number >> 8) & 255}.${number & 255}`);
    }
    return this.#addresses.get(name) as string;
  }

  agentAddress(jobNamespace: string, node: string): string {
    return this.address(`${jobNamespace}/${node}`);
  }

  readonly launcher: Launcher = (pod, node, signal) => {
    const {
      "app.kubernetes.io/component": component,
      "app.kubernetes.io/name": app,
      "berth.dev/role": role,
    } = pod.metadata.labels ?? {};
    if (role === "runner") return this.#runner(pod, node, signal);
    if (app !== "berth") return undefined;
    if (component === "agent") return this.#agent(pod, node, signal);
    return component === "coordinator" ? this.#coordinator(pod, signal) : this.#drain(pod, signal);
  };

  #logger(pod: any) {
    return createLogger(flag(pod, "log-level"), { write: (text) => this.#log(pod, JSON.parse(text)) });
  }

  #log(pod: any, fields: object): void {
    const line = { pod: pod.metadata.name, ...fields };
    if (this.logs.push(line) > 2 * this.keepLogs) this.logs.splice(0, this.keepLogs);
    this.onLog?.(line);
  }

  async #wire(pod: any, target: Parameters<typeof Wire.open>[0], signal: AbortSignal): Promise<string> {
    const wire = await Wire.open(target, signal);
    this.wires.set(pod.metadata.name, [...(this.wires.get(pod.metadata.name) ?? []), wire]);
    signal.addEventListener("abort", () => this.wires.delete(pod.metadata.name));
    return `127.0.0.1:${wire.port}`;
  }

  async #access(pod: any, signal: AbortSignal) {
    const { hostname: host, port } = new URL(this.#admin.access.server);
    const server = this.cuttable
      ? `https://${await this.#wire(pod, () => ({ host, port: Number(port) }), signal)}`
      : undefined;
    return this.#admin.accessWith(await this.#admin.token(pod), server);
  }

  /** Picks a target as the Service does: any one of the release's coordinator pods, simulated or real. */
  #anyCoordinator(namespace: string) {
    const pods = [...this.#kubelets.pods.values()].filter(
      ({ metadata, status }) =>
        metadata.namespace === namespace &&
        metadata.labels?.["app.kubernetes.io/component"] === "coordinator" &&
        status.phase === "Running",
    );
    const pod = pods[Math.floor(Math.random() * pods.length)];
    return pod && { host: pod.status.podIP ?? this.address(pod.metadata.name), port: PORT.link };
  }

  async #agent(pod: any, { spec }: SimNode, signal: AbortSignal): Promise<Program> {
    const release = releaseOf(pod);
    const host = this.agentAddress(release.jobNamespace, spec.name);
    const token = await this.#admin.token(pod, namesOf(release).coordinatorAudience);
    const options = {
      release,
      nodeName: spec.name,
      access: await this.#access(pod, signal),
      coordinator: {
        address: await this.#wire(pod, () => this.#anyCoordinator(release.namespace), signal),
        token: () => token,
      },
      listen: { link: { host, port: PORT.link }, health: { host, port: PORT.health } },
      platform: { os: spec.os ?? "linux", arch: spec.arch ?? "amd64" },
      measureLoad: async () => this.load(spec.name),
      log: this.#logger(pod),
    };
    return stoppable(startAgent(options, signal));
  }

  async #coordinator(pod: any, signal: AbortSignal): Promise<Program> {
    const host = this.address(pod.metadata.name);
    const options = {
      release: releaseOf(pod),
      identity: pod.metadata.name,
      access: await this.#access(pod, signal),
      // Simulated pods mount nothing. Another image has other programs, as it would in a real upgrade.
      programs: { "supervisor.js": `// ${pod.spec.containers[0].image}` },
      health: { host, port: PORT.health },
      listen: { link: { host, port: PORT.link }, status: { host, port: PORT.status } },
      log: this.#logger(pod),
      clock: this.#clock.now,
      metrics: new Metrics(),
    };
    return stoppable(startCoordinator(options, signal));
  }

  async #drain(pod: any, signal: AbortSignal): Promise<Program> {
    const kube = new Kube(await this.#access(pod, signal), signal);
    const say = (msg: string) => this.#log(pod, { msg });
    const ended = drain({ kube, signal }, releaseOf(pod), Number(flag(pod, "wait-seconds")) * 1000, say).then(
      (left) => {
        for (const item of left) say(`could not remove ${item}`);
        return { code: 0 };
      },
    );
    return { ended, terminate() {} };
  }

  async #runner(pod: any, { spec }: SimNode, signal: AbortSignal): Promise<Program> {
    const { namespace } = pod.metadata;
    const { image, env } = pod.spec.containers.find(({ name }: any) => name === "runner");
    const { agent, graceSeconds } = JSON.parse(env.find(({ name }: any) => name === "BERTH_SUPERVISION").value);
    const [, { configMap }, { serviceAccountToken }] = pod.spec.volumes.find(({ name }: any) => name === "berth")
      .projected.sources;
    const trust = this.#trust.get(namespace) ?? { ca: "" };
    this.#trust.set(namespace, trust);
    const context = { kube: this.#admin.kube, log: createLogger("silent"), signal: this.#signal };
    trust.synced ??= watchOne<any>(context, paths.configMaps(namespace), configMap.name, (object) => {
      trust.ca = object?.data["ca.crt"] ?? "";
    });
    const [token] = await Promise.all([this.#admin.token(pod, serviceAccountToken.audience), trust.synced]);
    return supervise(
      {
        graceSeconds,
        agent: {
          ...agent,
          address: `${this.agentAddress(namespace, spec.name)}:${PORT.link}`,
          credentials: () => ({ ca: trust.ca, token }),
        },
        say: (msg) => this.#log(pod, { msg }),
        startRunner: ({ jitConfig }, tellSupervisor) => {
          const onStage = (stage: Stage) => {
            if (!signal.aborted) this.runnerStages.set(pod.metadata.name, stage);
            tellSupervisor(stage);
          };
          this.runnerStages.set(pod.metadata.name, "registered");
          onAbort(signal, () => this.runnerStages.delete(pod.metadata.name));
          return simulatedRunner({ jitConfig, image, clock: this.#clock, ca: this.githubCa, onStage }, signal);
        },
      },
      signal,
    );
  }
}
