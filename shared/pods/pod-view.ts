import type { V1Pod } from "@kubernetes/client-node";
import { ANNOTATION, CONTAINER, LABEL, PAUSE_ROLES } from "./labels.ts";
import { containerStatus, isFinished, podCondition, podTrouble, type Trouble } from "./pod-trouble.ts";
import { programsOf } from "../protocol/supervision.ts";

/** All that the coordinator keeps of a pod: ten thousand whole ones would not fit its memory. */
export interface PodView {
  name: string;
  namespace: string;
  uid: string;
  role: string;
  pool: string;
  poolKey: string;
  /** Where it is bound, or else where it is pinned. */
  node: string | undefined;
  bound: boolean;
  revision: string;
  programs: string | undefined;
  /** It has the busy label, which holds off drains and autoscalers. */
  protected: boolean;
  deleting: boolean;
  /** Why the cluster is taking it away, if it has said so. */
  disruption: string | undefined;
  trouble: Trouble | undefined;
  /** The runner's container has exited, or the pod has failed without it. */
  exit: { code: number | undefined; message: string } | undefined;
}

/** Selects the pods that the anchor owns. */
export const ANCHORED = `${LABEL.role} in (runner,${PAUSE_ROLES.join()})`;

export function viewOf(pod: V1Pod): PodView {
  const { name = "", namespace = "", uid = "", labels = {}, annotations = {}, deletionTimestamp } = pod.metadata ?? {};
  const terminated = containerStatus(pod, CONTAINER.runner)?.state?.terminated;
  const disruption = podCondition(pod, "DisruptionTarget");
  return {
    name,
    namespace,
    uid,
    role: labels[LABEL.role] ?? "",
    pool: labels[LABEL.pool] ?? "",
    poolKey: labels[LABEL.set] ?? "",
    node: pod.spec?.nodeName ?? annotations[ANNOTATION.node],
    bound: Boolean(pod.spec?.nodeName),
    revision: annotations[ANNOTATION.revision] ?? "",
    programs: programsOf(pod),
    protected: labels[LABEL.busy] === "true",
    deleting: Boolean(deletionTimestamp),
    disruption: disruption?.status === "True" ? (disruption.message ?? disruption.reason) : undefined,
    trouble: podTrouble(pod),
    exit:
      terminated || isFinished(pod)
        ? { code: terminated?.exitCode, message: (terminated?.message ?? "").trim().slice(0, 500) }
        : undefined,
  };
}
