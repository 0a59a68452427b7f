import type { V1Pod } from "@kubernetes/client-node";
import { ANNOTATION } from "./labels.ts";
import { merge } from "../runtime/merge.ts";

/**
 * Pins a pod by affinity. Setting `nodeName` would bypass the scheduler: the pod would ignore cordons, preempt nothing, and leave
 * `WaitForFirstConsumer` claims pending.
 */
export function pin(pod: V1Pod, node: string): V1Pod {
  const terms = pod.spec?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  const matchFields = [{ key: "metadata.name", operator: "In", values: [node] }];
  const nodeSelectorTerms = (terms?.length ? terms : [{}]).map((term) => ({ ...term, matchFields }));
  return merge(pod, {
    metadata: { annotations: { [ANNOTATION.node]: node } },
    spec: { affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } } },
  });
}
