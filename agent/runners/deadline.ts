import type { V1Pod } from "@kubernetes/client-node";

export interface Deadline {
  at: number;
  reason: string;
}

/**
 * When a pod will be ended: at the node's notice or at the end of the pod's grace period, whichever is earlier. The notice
 * counts by itself because an eviction that the disruption budget refuses leaves no mark on the pod.
 */
export function deadlineOf({ metadata }: V1Pod, notice: Deadline | undefined): Deadline | undefined {
  if (!metadata?.deletionTimestamp) return notice;
  const at = new Date(metadata.deletionTimestamp).getTime();
  return notice && notice.at < at ? notice : { at, reason: "its pod is being deleted" };
}
