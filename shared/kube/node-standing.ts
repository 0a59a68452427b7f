import type { V1Node } from "@kubernetes/client-node";
import { LABEL } from "../pods/labels.ts";
import { SECOND } from "../runtime/time.ts";

/** Why a node takes no new berths. */
export interface Closure {
  kind: "not-opted-in" | "draining" | "not-ready";
  reason: string;
  /** For a notice that cannot be held off: how long the node has left when it appears. */
  noticeMs?: number;
}

const NTH = "aws-node-termination-handler";

const NOTICE_TAINTS: Record<string, number> = {
  [`${NTH}/spot-itn`]: 120 * SECOND,
  "cloud.google.com/impending-node-termination": 15 * SECOND,
};
const GKE_SHUTDOWN = 15 * SECOND;
const AKS_PREEMPTION = 30 * SECOND;

const DRAIN_TAINTS = new Set([
  "ToBeDeletedByClusterAutoscaler",
  "karpenter.sh/disrupted",
  "karpenter.sh/disruption",
  `${NTH}/rebalance-recommendation`,
  `${NTH}/scheduled-maintenance`,
  `${NTH}/asg-lifecycle-termination`,
  "remediator.kubernetes.azure.com/unschedulable",
]);

export const isOptedIn = (node: V1Node): boolean => node.metadata?.labels?.[LABEL.enabled] === "true";

export function nodeCondition(node: V1Node, type: string) {
  return node.status?.conditions?.find((condition) => condition.type === type);
}

export function closureOf(node: V1Node): Closure | undefined {
  const draining = (reason: string, noticeMs?: number): Closure => ({ kind: "draining", reason, noticeMs });
  const taints = (node.spec?.taints ?? []).map(({ key }) => key);
  const ready = nodeCondition(node, "Ready");
  if (ready?.status === "False" && ready.message?.includes("node is shutting down")) {
    return draining("is shutting down", GKE_SHUTDOWN);
  }
  if (nodeCondition(node, "PreemptionScheduled")?.status === "True") {
    return draining("has a spot notice (PreemptionScheduled)", AKS_PREEMPTION);
  }
  const notice = taints.find((key) => Object.hasOwn(NOTICE_TAINTS, key));
  if (notice) return draining(`has a spot notice (${notice})`, NOTICE_TAINTS[notice]);
  const taint = taints.find((key) => DRAIN_TAINTS.has(key));
  if (taint) return draining(`is being removed (${taint})`);
  if (node.metadata?.deletionTimestamp) return draining("is being deleted");
  if (node.spec?.unschedulable) return draining("is cordoned");
  if (!isOptedIn(node)) return { kind: "not-opted-in", reason: `lacks the label ${LABEL.enabled}=true` };
  if (ready?.status !== "True") return { kind: "not-ready", reason: "is not ready" };
  return undefined;
}
