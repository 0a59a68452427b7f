import type { V1Container, V1Pod } from "@kubernetes/client-node";
import { ANNOTATION, CONTAINER } from "../../shared/pods/labels.ts";
import { podCondition } from "../../shared/pods/pod-trouble.ts";
import { shortOf, toRoom } from "../../shared/pods/room.ts";

/** The requests to grow to, by container. */
export type Growth = Record<string, Record<string, string>>;

export type Handover = { step: "grow" | "shrink"; pod: string; patch: object } | { step: "stuck"; why: string };

const NOTHING = { cpu: "0", memory: "0" };

/**
 * The next step in moving the workflow's share from the runner pod to the workflow pod. The scheduler counts a grow as
 * soon as it is asked for, unless it is infeasible; so growing before shrinking leaves no moment in which the room is free.
 */
export function nextHandover(runner: V1Pod, workflow: V1Pod): Handover | undefined {
  const held = toRoom(runner.spec?.initContainers?.find(({ name }) => name === CONTAINER.room)?.resources?.requests);
  const leaving = runner.metadata?.deletionTimestamp || workflow.metadata?.deletionTimestamp;
  if (leaving || workflow.status?.phase !== "Running") return undefined;
  const growth: Growth = JSON.parse(workflow.metadata?.annotations?.[ANNOTATION.grow] ?? "{}");
  const lacks = (name: string, requests: Record<string, string> | undefined) =>
    shortOf(toRoom(growth[name]), toRoom(requests));
  const toGrow = (containers: V1Container[] = []) => {
    const small = containers.filter(({ name, resources }) => lacks(name, resources?.requests));
    return small.length > 0 ? small.map(({ name }) => ({ name, resources: { requests: growth[name] } })) : undefined;
  };
  const spec = { containers: toGrow(workflow.spec?.containers), initContainers: toGrow(workflow.spec?.initContainers) };
  if (spec.containers || spec.initContainers)
    return { step: "grow", pod: workflow.metadata?.name ?? "", patch: { spec } };

  if (!held.cpu && !held.memory) return undefined;
  const pending = podCondition(workflow, "PodResizePending");
  if (pending?.reason === "Infeasible")
    return { step: "stuck", why: pending.message ?? "the node calls the resize infeasible" };
  const { containerStatuses = [], initContainerStatuses = [] } = workflow.status;
  const applied = [...containerStatuses, ...initContainerStatuses].every(
    ({ name, allocatedResources, resources }) => !lacks(name, allocatedResources ?? resources?.requests),
  );
  if (pending?.reason !== "Deferred" && !applied) return undefined;
  const patch = { spec: { initContainers: [{ name: CONTAINER.room, resources: { requests: NOTHING } }] } };
  return { step: "shrink", pod: runner.metadata?.name ?? "", patch };
}
