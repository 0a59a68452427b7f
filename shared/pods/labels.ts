/** Running pods carry these keys across upgrades: add new ones, and never change what an existing one means. */
export const LABEL = {
  /** On nodes: "true" opts the node in. */
  enabled: "berth.dev/enabled",
  role: "berth.dev/role",
  pool: "berth.dev/pool",
  /** The pool's key: a hash of its name, GitHub URL and runner group, which together identify its scale set. */
  set: "berth.dev/set",
  /** The berth's id, which is also the name of the runner and of its pod. */
  berth: "berth.dev/berth",
  busy: "berth.dev/busy",
} as const;

export const ANNOTATION = {
  /** On runner pods: the node that the pod is pinned to. `nodeName` is set only once the pod is bound. */
  node: "berth.dev/node",
  /** A hash of everything that shaped the pod. */
  revision: "berth.dev/revision",
  /** On runner pods of `kubernetes` pools: the `WorkflowPlan`, as JSON. */
  workflow: "berth.dev/workflow",
  /** On workflow pods: the requests to grow to, by container, as JSON. */
  grow: "berth.dev/grow",
  /** On workflow pods: the host names of the services, separated by spaces. */
  services: "berth.dev/services",
  /** The text of `/etc/hosts`, where `hostAliases` cannot express it. */
  hosts: "berth.dev/hosts",
} as const;

export type Role = "runner" | "workflow" | "step" | "scout" | "fence" | "usher";

/** The roles of the pause pods that the coordinator makes. They run no part of a job. */
export const PAUSE_ROLES: Role[] = ["scout", "fence", "usher"];

export const CONTAINER = { runner: "runner", room: "room", job: "job", dind: "dind" } as const;

const SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict";

export const YIELDING_ANNOTATIONS: Record<string, string> = { [SAFE_TO_EVICT]: "true" };

/** Protects a busy pod. The annotations stop both autoscalers, and the label puts the pod under the chart's disruption budget. */
export const BUSY_METADATA = {
  labels: { [LABEL.busy]: "true" },
  annotations: { [SAFE_TO_EVICT]: "false", "karpenter.sh/do-not-disrupt": "true" },
} as const;

/**
 * Marks a runner pod busy. It also clears `managedFields`, which Berth never reads, and which would be a third of the
 * pod's size in every later list, watch and write.
 */
export const BUSY_PATCH = { metadata: { ...BUSY_METADATA, managedFields: [{}] } };
