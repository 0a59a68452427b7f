// A model of Cluster Autoscaler and of Karpenter, by their documented rules. It shares no matching code with Berth.
import { tolerate } from "../../../shared/kube/client.ts";
import { paths } from "../../../shared/kube/paths.ts";
import { minus, podRoom, type Room, shortOf, toRoom, total } from "../../../shared/pods/room.ts";
import { MINUTE, SECOND } from "../../../shared/runtime/time.ts";
import type { Sim } from "./index.ts";
import { type NodeSpec, nodeObject } from "./nodes.ts";

export interface AutoscalerOptions {
  kind: "cluster-autoscaler" | "karpenter";
  /** Templates, tried in order. A node is named after its template. */
  groups: NodeSpec[];
  bootMs: number;
}

const RULES = {
  "cluster-autoscaler": { unneededMs: 10 * MINUTE, taint: "ToBeDeletedByClusterAutoscaler" },
  karpenter: { unneededMs: 15 * SECOND, taint: "karpenter.sh/disrupted" },
};
const KNOWN_CONTROLLERS = ["ReplicationController", "Job", "ReplicaSet", "StatefulSet"];
/** What the DaemonSets will take of a new node. */
const DAEMONS = toRoom({ cpu: "20m", memory: "96Mi", pods: 1 });

const isDaemon = (pod: any) => pod.metadata.ownerReferences?.[0]?.kind === "DaemonSet";
const isActive = (pod: any) => pod.status.phase !== "Succeeded" && pod.status.phase !== "Failed";
const isPinned = (pod: any) => JSON.stringify(pod.spec.affinity ?? {}).includes("matchFields");

function suits(pod: any, spec: NodeSpec): boolean {
  const { labels } = nodeObject(spec).metadata;
  const tolerated = (taint: any) =>
    pod.spec.tolerations?.some(
      ({ key, operator, value }: any) =>
        (!key || key === taint.key) && (operator === "Exists" || value === taint.value),
    );
  return (
    Object.entries(pod.spec.nodeSelector ?? {}).every(([key, value]) => labels[key] === value) &&
    (spec.taints ?? []).every(tolerated)
  );
}

/** A node, with the room that is left as pods are packed into it. */
interface Bin {
  spec: NodeSpec;
  free: Room;
}

const emptyBin = (spec: NodeSpec): Bin => ({ spec, free: minus(toRoom(nodeObject(spec).status.allocatable), DAEMONS) });

/** Takes the pod's room from the first bin that holds it, and returns that bin. */
function pack(pod: any, bins: Bin[]): Bin | undefined {
  const bin = bins.find(({ spec, free }) => !shortOf(podRoom(pod), free) && suits(pod, spec));
  if (bin) bin.free = minus(bin.free, podRoom(pod));
  return bin;
}

export class Autoscaler {
  /** Each node that it has added, with when it was ordered and removed. */
  readonly history = new Map<string, { spec: NodeSpec; orderedAt: number; booted?: boolean; removedAt?: number }>();
  readonly #sim: Sim;
  readonly #options: AutoscalerOptions;
  readonly #unneededSince = new Map<string, number>();
  readonly #draining = new Set<string>();

  constructor(sim: Sim, options: AutoscalerOptions) {
    this.#sim = sim;
    this.#options = options;
  }

  get nodes(): string[] {
    return [...this.history].filter(([, { booted, removedAt }]) => booted && !removedAt).map(([name]) => name);
  }

  /** As an administrator's drain does: cordon, evict what may be evicted, and remove the node once it is empty. */
  async drain(name: string): Promise<void> {
    this.#draining.add(name);
    await this.#sim.admin.kube.patch(`${paths.nodes}/${name}`, { spec: { unschedulable: true } }).catch(tolerate(404));
  }

  async remove(name: string): Promise<void> {
    const record = this.history.get(name);
    if (record) record.removedAt ??= this.#sim.clock.now();
    this.#draining.delete(name);
    await this.#sim.kubelets.removeNode(name);
  }

  /** One scan. Returns whether it may have changed the cluster. */
  async tick(): Promise<boolean> {
    const now = this.#sim.clock.now();
    const pods = [...this.#sim.kubelets.pods.values()].filter(isActive);
    const byNode = Map.groupBy(pods, (pod) => pod.spec.nodeName);
    const freeOn = (name: string) => {
      const allocatable = this.#sim.kubelets.nodes.get(name)?.allocatable ?? {};
      return minus(allocatable, total((byNode.get(name) ?? []).map(podRoom)));
    };
    const openBins = () =>
      this.nodes
        .filter((name) => !this.#draining.has(name))
        .map((name) => ({ spec: this.history.get(name)?.spec as NodeSpec, free: freeOn(name) }));

    this.#scaleUp(byNode.get(undefined) ?? [], openBins(), now);
    const wasDraining = this.#draining.size > 0;
    for (const name of this.nodes) {
      const own = (byNode.get(name) ?? []).filter((pod) => !isDaemon(pod));
      const others = openBins().filter(({ spec }) => spec.name !== name);
      if (this.#draining.has(name)) await this.#evict(name, own);
      else if (this.#isUnneeded(name, own, others, freeOn(name))) await this.#drainIfDue(name, now);
      else this.#unneededSince.delete(name);
    }
    const booted = await this.#boot(now);
    return booted > 0 || wasDraining || this.#draining.size > 0;
  }

  /** Taints a node for removal once it has been unneeded for long enough. */
  async #drainIfDue(name: string, now: number): Promise<void> {
    const { unneededMs, taint } = RULES[this.#options.kind];
    const since = this.#unneededSince.get(name) ?? now;
    this.#unneededSince.set(name, since);
    if (now - since < unneededMs) return;
    this.#draining.add(name);
    const taints = [...(this.history.get(name)?.spec.taints ?? []), { key: taint, effect: "NoSchedule" }];
    await this.#sim.admin.kube.patch(`${paths.nodes}/${name}`, { spec: { taints } }).catch(tolerate(404));
  }

  /** Adds the ordered nodes whose boot time is over, and returns their number. */
  async #boot(now: number): Promise<number> {
    const due = [...this.history.values()].filter(
      ({ booted, orderedAt }) => !booted && now - orderedAt >= this.#options.bootMs,
    );
    for (const record of due) record.booted = true;
    await this.#sim.addNodes(due.map(({ spec }) => spec));
    return due.length;
  }

  #scaleUp(unbound: any[], existing: Bin[], now: number): void {
    const booting = [...this.history.values()].filter(({ booted }) => !booted);
    const bins = [...existing, ...booting.map(({ spec }) => emptyBin(spec))];
    for (const pod of unbound.filter((each) => this.#asksForNode(each))) {
      if (pack(pod, bins)) continue;
      const candidates = this.#options.groups.map((group) =>
        emptyBin({ ...group, name: `${group.name}-${this.history.size + 1}` }),
      );
      const bin = pack(pod, candidates);
      if (!bin) continue;
      bins.push(bin);
      this.history.set(bin.spec.name, { spec: bin.spec, orderedAt: now });
    }
  }

  #asksForNode(pod: any): boolean {
    const unschedulable = pod.status.conditions?.some(({ reason }: any) => reason === "Unschedulable");
    const expendable = this.#options.kind === "cluster-autoscaler" && pod.spec.priority < -10;
    return unschedulable && !expendable && !isDaemon(pod) && !isPinned(pod) && !pod.status.nominatedNodeName;
  }

  #isUnneeded(name: string, pods: any[], others: Bin[], free: Room): boolean {
    const annotation = (pod: any, key: string) => pod.metadata.annotations?.[key];
    // Our disruption budget selects this label.
    if (pods.some((pod) => pod.metadata.labels?.["berth.dev/busy"])) return false;
    if (this.#options.kind === "karpenter") {
      if (pods.some((pod) => annotation(pod, "karpenter.sh/do-not-disrupt") === "true")) return false;
    } else {
      const allocatable = this.#sim.kubelets.nodes.get(name)?.allocatable ?? {};
      if (["cpu", "memory"].some((resource) => (free[resource] ?? 0) <= (allocatable[resource] ?? 0) / 2)) return false;
      const mayGo = (pod: any) => {
        const safe = annotation(pod, "cluster-autoscaler.kubernetes.io/safe-to-evict");
        return safe ? safe === "true" : KNOWN_CONTROLLERS.includes(pod.metadata.ownerReferences?.[0]?.kind);
      };
      if (!pods.every(mayGo)) return false;
    }
    // Both autoscalers check that each pod would fit on another node. One that is pinned to its node never does.
    return pods.every((pod) => !isPinned(pod) && pack(pod, others));
  }

  async #evict(node: string, pods: any[]): Promise<void> {
    if (pods.length === 0) return this.remove(node);
    for (const { metadata } of pods) {
      const { name, namespace, deletionTimestamp, labels } = metadata;
      if (deletionTimestamp || labels?.["berth.dev/busy"]) continue;
      const eviction = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name } };
      await this.#sim.admin.kube
        .create(`${paths.pods(namespace, name)}/eviction`, eviction)
        .catch(tolerate(404, 409, 429));
    }
  }
}
