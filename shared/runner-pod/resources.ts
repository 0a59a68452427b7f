import type { V1PodTemplateSpec, V1ResourceRequirements } from "@kubernetes/client-node";
import type { Resources } from "../config/schema.ts";
import { containersOf } from "../pods/containers.ts";
import { type Room, toQuantities, toRoom } from "../pods/room.ts";

export const JOB_DEFAULTS: Room = toRoom({ cpu: "500m", memory: "1Gi" });
/** For a runner whose steps run elsewhere. */
export const RUNNER_DEFAULTS: Room = toRoom({ cpu: "100m", memory: "256Mi" });

/**
 * The resources of one of Berth's containers: the pool's values over the template's, with each request spelt out, since
 * the berth's size must not depend on a default that the cluster fills in.
 */
export function resourcesOf(
  name: string,
  template: V1PodTemplateSpec | undefined,
  values: Resources | undefined,
  defaults: Room,
): Required<Pick<V1ResourceRequirements, "requests" | "limits">> {
  const inTemplate = containersOf(template?.spec).find((container) => container.name === name)?.resources;
  const limits = toRoom({ ...inTemplate?.limits, ...values?.limits });
  const requests = { ...defaults, ...limits, ...toRoom({ ...inTemplate?.requests, ...values?.requests }) };
  return { requests: toQuantities(requests), limits: toQuantities({ ...withoutOvercommit(requests), ...limits }) };
}

/** The requests that Kubernetes accepts only with an equal limit: GPUs, huge pages and the like. */
function withoutOvercommit(requests: Room): Room {
  return Object.fromEntries(
    Object.entries(requests).filter(([name]) => name.includes("/") || name.startsWith("hugepages-")),
  );
}
