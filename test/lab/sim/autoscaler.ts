// A model of Cluster Autoscaler and of Karpenter, by their documented rules. It shares no matching code with Berth.
import { tolerate } from "../../../shared/kube/client.ts";
import { paths } from "../../../shared/kube/paths.ts";
import { minus, podRoom, type Room, shortOf, toRoom } from "../../../shared/pods/room.ts";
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

/** Takes the pod's room from the first bin that holds it. */
function pack(pod: any, bins: { spec: NodeSpec; free: Room }[]): boolean {
  const bin = bins.find(({ spec, free }) => !shortOf(podRoom(pod), free) && suits(pod, spec));
  if (bin) bin.free = minus(bin.free, podRoom(pod));
  return bin !== undefined;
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

  /** One scan. */
  async tick(): Promise<void> {
    const now = this.#sim.clock.now();
    const pods = [...this.#sim.kubelets.pods.values()].filter(isActive);
    const byNode = Map.groupBy(pods, (pod) => pod.spec.nodeName);
    const free = (name: string) =>
      (byNode.get(name) ?? []).reduce(
        (room, pod) => minus(room, podRoom(pod)),
        this.#sim.kubelets.nodes.get(name)?.allocatable ?? {},
      );
    const bins = () =>
      this.nodes
        .filter((name) => !this.#draining.has(name))
        .map((name) => ({ spec: this.history.get(name)?.spec as NodeSpec, free: free(name) }));
    this.#scaleUp(byNode.get(undefined) ?? [], bins(), now);
    for (const name of this.nodes) {
      const own = (byNode.get(name) ?? []).filter((pod) => !isDaemon(pod));
      if (this.#draining.has(name)) await this.#evict(name, own);
      else if (
        !this.#isUnneeded(
          name,
          own,
          bins().filter(({ spec }) => spec.name !== name),
          free(name),
        )
      )
        this.#unneededSince.delete(name);
      else if (!this.#unneededSince.has(name)) this.#unneededSince.set(name, now);
      else if (now - (this.#unneededSince.get(name) ?? now) >= RULES[this.#options.kind].unneededMs) {
        this.#draining.add(name);
        const taints = [
          ...(this.history.get(name)?.spec.taints ?? []),
          { key: RULES[this.#options.kind].taint, effect: "NoSchedule" },
        ];
        await this.#sim.admin.kube.patch(`${paths.nodes}/${name}`, { spec: { taints } }).catch(tolerate(404));
      }
    }
    const due = [...this.history.values()].filter(
      ({ booted, orderedAt }) => !booted && now - orderedAt >= this.#options.bootMs,
    );
    for (const record of due) record.booted = true;
    await this.#sim.addNodes(due.map(({ spec }) => spec));
  }

  #scaleUp(unbound: any[], existing: { spec: NodeSpec; free: Room }[], now: number): void {
    const empty = (spec: NodeSpec) => ({ spec, free: minus(toRoom(nodeObject(spec).status.allocatable), DAEMONS) });
    const bins = [
      ...existing,
      ...[...this.history.values()].filter(({ booted }) => !booted).map(({ spec }) => empty(spec)),
    ];
    for (const pod of unbound) {
      const unschedulable = pod.status.conditions?.some(({ reason }: any) => reason === "Unschedulable");
      const expendable = this.#options.kind === "cluster-autoscaler" && pod.spec.priority < -10;
      if (
        !unschedulable ||
        expendable ||
        isDaemon(pod) ||
        isPinned(pod) ||
        pod.status.nominatedNodeName ||
        pack(pod, bins)
      )
        continue;
      const bin = this.#options.groups
        .map((group) => empty({ ...group, name: `${group.name}-${this.history.size + 1}` }))
        .find((each) => pack(pod, [each]));
      if (!bin) continue;
      bins.push(bin);
      this.history.set(bin.spec.name, { spec: bin.spec, orderedAt: now });
    }
  }

  #isUnneeded(name: string, pods: any[], others: { spec: NodeSpec; free: Room }[], free: Room): boolean {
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
    // The move simulation, which a pinned pod fails.
    return pods.every((pod) => !isPinned(pod) && pack(pod, others));
  }

  async #evict(node: string, pods: any[]): Promise<void> {
    if (pods.length === 0) return this.remove(node);
    for (const {
      metadata: { name, namespace, deletionTimestamp, labels },
    } of pods) {
      if (deletionTimestamp || labels?.["berth.dev/busy"]) continue;
      const eviction = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name } };
      await this.#sim.admin.kube
        .create(`${paths.pods(namespace, name)}/eviction`, eviction)
        .catch(tolerate(404, 409, 429));
    }
  }
}
