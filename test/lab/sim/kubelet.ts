// The kubelets of all simulated nodes: admission, pulls, start, restart, graceful deletion and status.
import { Kube, tolerate } from "../../../shared/kube/client.ts";
import { paths } from "../../../shared/kube/paths.ts";
import { watch } from "../../../shared/kube/watch.ts";
import { createLogger } from "../../../shared/runtime/log.ts";
import { persist } from "../../../shared/runtime/retry.ts";
import { minus, plus, podRoom, type Room, shortOf, toRoom } from "../../../shared/pods/room.ts";
import { childController } from "../../../shared/runtime/abort.ts";
import { pause } from "../../../shared/runtime/time.ts";
import type { Admin } from "../admin.ts";
import type { SimClock } from "./clock.ts";
import { type NodeSpec, nodeObject } from "./nodes.ts";

export interface Exit {
  code: number;
  message?: string;
  reason?: string;
}

/** What stands in for a pod's processes. Aborting its signal is SIGKILL. */
export interface Program {
  terminate(): void;
  ended: Promise<Exit>;
}

export type Launcher = (pod: any, node: SimNode, signal: AbortSignal) => Promise<Program> | undefined;

export interface SimNode {
  spec: NodeSpec;
  allocatable: Room;
  used: Room;
  pulled: Map<string, Promise<unknown>>;
  /** Aborts when the machine is gone. */
  machine: AbortController;
}

interface Hosted {
  pod: any;
  /** Aborts when the pod or its machine is gone. */
  presence: AbortController;
  /** Aborts to kill the present run of the pod's program. */
  run?: AbortController;
  program?: Program;
  killedAs?: Exit;
  killTimer?: NodeJS.Timeout;
  restartDelayMs: number;
  pulling?: boolean;
  finished?: boolean;
}

function sleeper(): Program {
  const { promise, resolve } = Promise.withResolvers<Exit>();
  return { ended: promise, terminate: () => resolve({ code: 0 }) };
}

export class Kubelets {
  readonly nodes = new Map<string, SimNode>();
  /** Every pod of the cluster, by uid. */
  readonly pods = new Map<string, any>();
  /** Pods that a kubelet turned away, which Berth must never cause. */
  readonly rejections: string[] = [];
  /** A pod is run by the first launcher that returns a program for it. Without one, it just sleeps. */
  readonly launchers: Launcher[] = [];
  readonly observers = new Set<(pod: any, gone: boolean) => void>();
  readonly #hosted = new Map<string, Hosted>();
  readonly #kube: Kube;
  readonly #clock: SimClock;
  readonly #signal: AbortSignal;

  constructor(admin: Admin, clock: SimClock, signal: AbortSignal) {
    this.#kube = new Kube(admin.access, signal);
    this.#clock = clock;
    this.#signal = signal;
  }

  watch(): Promise<void> {
    return watch<any>(
      { kube: this.#kube, log: createLogger("silent"), signal: this.#signal },
      paths.allPods,
      {},
      {
        put: (pod) => {
          delete pod.metadata.managedFields;
          this.pods.set(pod.metadata.uid, pod);
          this.#sync(pod);
          for (const observer of this.observers) observer(pod, false);
        },
        drop: ({ uid }) => {
          for (const observer of this.observers) observer(this.pods.get(uid), true);
          this.pods.delete(uid);
          this.#hosted.get(uid)?.presence.abort();
          this.#hosted.delete(uid);
        },
      },
    );
  }

  async addNode(spec: NodeSpec): Promise<void> {
    const object = nodeObject(spec);
    this.nodes.set(spec.name, {
      spec,
      allocatable: toRoom(object.status.allocatable),
      used: {},
      pulled: new Map(),
      machine: childController(this.#signal),
    });
    await this.#write(() => this.#kube.create(paths.nodes, object).catch(tolerate(409)));
  }

  isAlive(node: string): boolean {
    return this.nodes.get(node)?.machine.signal.aborted === false;
  }

  /** Whether the pod waits for a pull that takes time on the simulation's clock. */
  isPulling(pod: any): boolean {
    return this.#hosted.get(pod.metadata.uid)?.pulling === true;
  }

  /** Whether the pod's image is being pulled, or has been reported as missing. */
  waitsForImage(pod: any): boolean {
    return this.isPulling(pod) || pod.status.containerStatuses?.[0].state.waiting?.reason === "ErrImagePull";
  }

  /** The machine dies without a word. Kubernetes notices, and keeps the Node. */
  async loseNode(name: string): Promise<void> {
    this.nodes.get(name)?.machine.abort();
    const conditions = [{ type: "Ready", status: "Unknown", reason: "NodeStatusUnknown" }];
    await this.#write(() =>
      this.#kube.patch(`${paths.nodes}/${name}/status`, { status: { conditions } }).catch(tolerate(404)),
    );
  }

  /** The machine goes with its Node. Its pods are removed here, as the pod collector would after a minute. */
  async removeNode(name: string): Promise<void> {
    this.nodes.get(name)?.machine.abort();
    this.nodes.delete(name);
    await this.#write(() => this.#kube.remove(`${paths.nodes}/${name}`));
    const stranded = this.pods.values().filter(({ spec }) => spec.nodeName === name);
    await Promise.all(
      stranded.map(({ metadata }) =>
        this.#write(() => this.#kube.remove(paths.pods(metadata.namespace, metadata.name), 0)),
      ),
    );
  }

  /**
   * `kill -9` of a pod's main process. A pod that restarts comes back after `downMs`. Returns whether there was a
   * process to kill.
   */
  kill(pod: any, { downMs = 200, reason = "Error" } = {}): boolean {
    const hosted = this.#hosted.get(pod.metadata.uid);
    if (!hosted) return false;
    const wasRunning = hosted.program !== undefined && hosted.run?.signal.aborted === false;
    hosted.restartDelayMs = downMs;
    hosted.killedAs = { code: 137, reason };
    hosted.run?.abort();
    return wasRunning;
  }

  #write<T>(work: () => Promise<T>, signal = this.#signal): Promise<T | undefined> {
    return persist(work, { signal, maxDelay: 500 }).catch(() => undefined);
  }

  #sync(pod: any): void {
    const node = this.nodes.get(pod.spec.nodeName);
    if (!node || node.machine.signal.aborted) return;
    const { uid, deletionTimestamp, namespace, name } = pod.metadata;
    const known = this.#hosted.get(uid);
    const hosted = known ?? { pod, presence: childController(node.machine.signal), restartDelayMs: 200 };
    const before = hosted.pod.metadata.deletionTimestamp;
    hosted.pod = pod;
    this.#hosted.set(uid, hosted);
    if (!known) void this.#host(hosted, node);
    if (!deletionTimestamp) return;
    if (hosted.finished) {
      if (pod.metadata.deletionGracePeriodSeconds > 0)
        void this.#write(() => this.#kube.remove(paths.pods(namespace, name), 0), hosted.presence.signal);
    } else if (!hosted.program) hosted.run?.abort();
    else if (before !== deletionTimestamp) {
      if (!before) hosted.program.terminate();
      clearTimeout(hosted.killTimer);
      const graceMs = Math.max(2, pod.metadata.deletionGracePeriodSeconds) * 1000;
      hosted.killTimer = setTimeout(() => this.kill(pod), graceMs).unref();
    }
  }

  #report({ pod, presence }: Hosted, phase: string, state: object | undefined, extra = {}): Promise<unknown> {
    const ready = phase === "Running";
    const conditions = ["Initialized", "ContainersReady", "Ready"].map((type) => ({
      type,
      status: ready ? "True" : "False",
    }));
    const containerStatuses =
      state &&
      pod.spec.containers.map(({ name, image, resources }: any) => ({
        name,
        image,
        resources,
        imageID: "",
        restartCount: 0,
        ready,
        started: ready,
        state,
      }));
    const path = `${paths.pods(pod.metadata.namespace, pod.metadata.name)}/status`;
    return this.#write(
      () =>
        this.#kube
          .patch(path, { status: { phase, conditions, containerStatuses, ...extra } })
          .catch(tolerate(404, 422)),
      presence.signal,
    );
  }

  #refusal(pod: any, node: SimNode, room: Room): string | undefined {
    // A pod that names no OS is taken for a Linux one, as its image most likely is.
    if ((pod.spec.os?.name ?? "linux") !== (node.spec.os ?? "linux")) return "PodOSNotSupported";
    const short = shortOf(room, minus(node.allocatable, node.used));
    return short && `OutOf${short}`;
  }

  async #host(hosted: Hosted, node: SimNode): Promise<void> {
    const { pod, presence } = hosted;
    const room = { ...podRoom(pod), pods: 1 };
    const reason = this.#refusal(pod, node, room);
    if (reason) {
      this.rejections.push(`${pod.metadata.name} on ${node.spec.name}: ${reason}`);
      await this.#report(hosted, "Failed", undefined, { reason, message: "Pod was rejected" });
    } else {
      let held = true;
      const release = () => {
        if (held) node.used = minus(node.used, room);
        held = false;
      };
      node.used = plus(node.used, room);
      presence.signal.addEventListener("abort", release);
      let exit = await this.#runOnce(hosted, node);
      while (
        pod.spec.restartPolicy === "Always" &&
        !hosted.pod.metadata.deletionTimestamp &&
        !presence.signal.aborted
      ) {
        await pause(hosted.restartDelayMs, presence.signal);
        exit = await this.#runOnce(hosted, node);
      }
      release();
      const terminated = exit && {
        exitCode: exit.code,
        message: exit.message,
        reason: exit.reason ?? (exit.code ? "Error" : "Completed"),
      };
      await this.#report(hosted, exit?.code === 0 ? "Succeeded" : "Failed", terminated && { terminated });
    }
    clearTimeout(hosted.killTimer);
    hosted.finished = true;
    if (!presence.signal.aborted) this.#sync(hosted.pod);
  }

  async #launch(pod: any, node: SimNode, signal: AbortSignal): Promise<Program> {
    for (const launcher of this.launchers) {
      const program = launcher(pod, node, signal);
      if (program) return program;
    }
    return sleeper();
  }

  /** Resolves with nothing if the container never started. */
  async #runOnce(hosted: Hosted, node: SimNode): Promise<Exit | undefined> {
    const run = childController(hosted.presence.signal);
    const killed = new Promise<undefined>((resolve) => run.signal.addEventListener("abort", () => resolve(undefined)));
    const { pod } = hosted;
    const [{ image }] = pod.spec.containers;
    Object.assign(hosted, { run, program: undefined, killedAs: undefined });
    try {
      if (run.signal.aborted || pod.metadata.deletionTimestamp) return undefined;
      if (image.includes("missing")) {
        await this.#report(hosted, "Pending", { waiting: { reason: "ErrImagePull", message: `${image}: not found` } });
        return await killed;
      }
      if (node.spec.pullMs && pod.metadata.labels?.["berth.dev/role"] === "runner") {
        if (!node.pulled.has(image)) node.pulled.set(image, this.#clock.wait(node.spec.pullMs, node.machine.signal));
        hosted.pulling = true;
        await Promise.race([node.pulled.get(image), killed]);
        hosted.pulling = false;
      }
      const launch = () => this.#launch(pod, node, run.signal);
      const program = await Promise.race([this.#write(launch, run.signal), killed]);
      if (!program || run.signal.aborted) return undefined;
      hosted.program = program;
      await this.#report(hosted, "Running", { running: { startedAt: new Date().toISOString() } });
      return (await Promise.race([program.ended, killed])) ?? hosted.killedAs ?? { code: 137 };
    } finally {
      run.abort();
    }
  }
}
