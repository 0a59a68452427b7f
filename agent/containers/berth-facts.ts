import type { V1Pod, V1Volume } from "@kubernetes/client-node";
import { Refusal } from "../../shared/runtime/errors.ts";
import { CONTAINER } from "../../shared/pods/labels.ts";
import { planOf, WORK_VOLUME, type WorkflowPlan } from "../../shared/pods/workflow-plan.ts";

/** What a berth's other pods are built from. All of it comes from the runner pod and the node, none from the job. */
export interface BerthFacts {
  id: string;
  runner: V1Pod;
  plan: WorkflowPlan;
  /** The workspace's path in the runner's container, and its volume for other pods. */
  work: string;
  workVolume: V1Volume;
  /** The memory limit where the pool sets none. A pod with no limit and no requests is BestEffort, and cannot be resized. */
  nodeMemory: string;
}

export function factsOf(runner: V1Pod, nodeMemory: string): BerthFacts {
  const { name: id = "", uid } = runner.metadata ?? {};
  const plan = planOf(runner);
  if (!plan) throw new Refusal("this pool runs no containers; use a pool with mode: kubernetes");
  const mounts = runner.spec?.containers.find(({ name }) => name === CONTAINER.runner)?.volumeMounts;
  // A workspace on the node is the runner pod's own emptyDir, so the kubelet counts its size and removes it with that pod.
  const source = plan.kubeletRoot
    ? {
        hostPath: {
          path: `${plan.kubeletRoot}/pods/${uid}/volumes/kubernetes.io~empty-dir/${WORK_VOLUME}`,
          type: "Directory",
        },
      }
    : { persistentVolumeClaim: { claimName: `${id}-${WORK_VOLUME}` } };
  const work = mounts?.find(({ name }) => name === WORK_VOLUME)?.mountPath ?? "";
  return { id, runner, plan, work, workVolume: { name: WORK_VOLUME, ...source }, nodeMemory };
}
