import type { V1Pod } from "@kubernetes/client-node";

export interface Deadline {
  at: number;
  reason: string;
}

/** The earlier of the node's notice and the end of the pod's grace period. A held-back eviction shows on the node only. */
export function deadlineOf({ metadata }: V1Pod, notice: Deadline | undefined): Deadline | undefined {
  if (!metadata?.deletionTimestamp) return notice;
  const at = new Date(metadata.deletionTimestamp).getTime();
  return notice && notice.at < at ? notice : { at, reason: "its pod is being deleted" };
}
