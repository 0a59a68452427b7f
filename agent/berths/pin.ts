import type { V1Pod } from "@kubernetes/client-node";
import { ANNOTATION, LABEL } from "../../shared/labels.ts";
import { merge } from "../../shared/merge.ts";

/**
 * Names a lease's pod and pins it by affinity. `nodeName` would pass the scheduler by: it would skip cordons, preempt
 * nothing, and leave `WaitForFirstConsumer` claims pending.
 */
export function pin(pod: V1Pod, id: string, node: string, priorityClassName?: string): V1Pod {
  const terms = pod.spec?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  const matchFields = [{ key: "metadata.name", operator: "In", values: [node] }];
  const nodeSelectorTerms = (terms?.length ? terms : [{}]).map((term) => ({ ...term, matchFields }));
  return merge(pod, {
    metadata: {
      name: id,
      labels: { [LABEL.berth]: id },
      annotations: { [ANNOTATION.node]: node },
    },
    spec: {
      priorityClassName,
      affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
    },
  });
}
