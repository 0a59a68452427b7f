import type { V1Container, V1Pod, V1PodSpec, V1ResourceRequirements } from "@kubernetes/client-node";
import { ANNOTATION } from "./labels.ts";
import { toQuantities, toRoom } from "./room.ts";

/** The pool's say in a berth's workflow and step pods. It is kept on the runner pod, out of the job's reach. */
export interface WorkflowPlan {
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  /** Its containers are the pool's sidecars. */
  spec: V1PodSpec;
  /** The base of the job container and of each container step. Its requests are the room to hand over. */
  job: V1Container;
  /** Set if the workspace is a directory on the node and not a claim. */
  kubeletRoot?: string;
  allow: { privileged: boolean; capabilities: string[]; hostPaths: string[] };
}

/** Only the runner pods of `kubernetes` pools have one. */
export function planOf({ metadata }: V1Pod): WorkflowPlan | undefined {
  const text = metadata?.annotations?.[ANNOTATION.workflow];
  return text ? JSON.parse(text) : undefined;
}

export const WORK_VOLUME = "work";

/**
 * The container as it is first made. With no requests a pod fits any node, however full; a request that is left out
 * would default to its limit.
 */
export function withoutRequests(container: V1Container): V1Container {
  const requests = { cpu: "0", memory: "0", "ephemeral-storage": "0" };
  return { ...container, resources: { limits: container.resources?.limits, requests } };
}

/** A resize may not change the QoS class, and a pod without requests is Burstable: so they must stay short of the limits. */
export function burstable({ requests, limits }: V1ResourceRequirements): V1ResourceRequirements {
  const [asked, most] = [toRoom(requests), toRoom(limits)];
  if (!asked.cpu || asked.cpu !== most.cpu || asked.memory !== most.memory) return { requests, limits };
  return { requests: toQuantities({ ...asked, cpu: asked.cpu - 1 }), limits };
}
