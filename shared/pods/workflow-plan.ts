import type { V1Container, V1Pod, V1PodSpec, V1ResourceRequirements } from "@kubernetes/client-node";
import { ANNOTATION } from "./labels.ts";
import { toQuantities, toRoom } from "./room.ts";

/** The pool's settings for a berth's workflow and step pods. They are stored on the runner pod, where the job cannot change them. */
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

/** Reads a runner pod's plan. Only those of `kubernetes` pools have one. */
export function planOf({ metadata }: V1Pod): WorkflowPlan | undefined {
  const text = metadata?.annotations?.[ANNOTATION.workflow];
  return text ? JSON.parse(text) : undefined;
}

export const WORK_VOLUME = "work";

/**
 * Sets a container's requests to zero, so that its pod fits any node, however full. The zeros must be written out,
 * because a request that is left out defaults to its limit.
 */
export function withoutRequests(container: V1Container): V1Container {
  const requests = { cpu: "0", memory: "0", "ephemeral-storage": "0" };
  return { ...container, resources: { limits: container.resources?.limits, requests } };
}

/**
 * Takes one millicore off requests that equal their limits. A workflow pod starts without requests, as Burstable, and
 * Kubernetes refuses a resize that would make it Guaranteed.
 */
export function burstable({ requests, limits }: V1ResourceRequirements): V1ResourceRequirements {
  const asked = toRoom(requests);
  const most = toRoom(limits);
  if (!asked.cpu || asked.cpu !== most.cpu || asked.memory !== most.memory) return { requests, limits };
  return { requests: toQuantities({ ...asked, cpu: asked.cpu - 1 }), limits };
}
