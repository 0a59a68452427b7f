export interface NodeSpec {
  name: string;
  os?: "linux" | "windows";
  arch?: string;
  cpu?: number | string;
  memory?: string;
  pods?: number;
  /** Extended resources, such as GPUs. */
  resources?: Record<string, string>;
  /** On top of the usual ones. A node is opted in unless `berth.dev/enabled` is given as null. */
  labels?: Record<string, string | null>;
  taints?: { key: string; value?: string; effect: string }[];
  /** How long the first pull of a runner's image takes, on the simulation's clock. */
  pullMs?: number;
}

export function nodeObject({
  name,
  os = "linux",
  arch = "amd64",
  cpu = 8,
  memory = "32Gi",
  pods = 110,
  ...spec
}: NodeSpec) {
  const usual = {
    "kubernetes.io/hostname": name,
    "kubernetes.io/os": os,
    "kubernetes.io/arch": arch,
    "berth.dev/enabled": "true",
  };
  const labels = Object.fromEntries(
    Object.entries({ ...usual, ...spec.labels }).filter(([, value]) => value !== null),
  ) as Record<string, string>;
  const allocatable = { cpu: String(cpu), memory, pods: String(pods), "ephemeral-storage": "100Gi", ...spec.resources };
  const now = new Date().toISOString();
  const conditions = [
    { type: "Ready", status: "True", reason: "KubeletReady", lastHeartbeatTime: now, lastTransitionTime: now },
  ];
  return {
    metadata: { name, labels },
    spec: { taints: spec.taints ?? [] },
    status: { allocatable, capacity: allocatable, conditions },
  };
}
