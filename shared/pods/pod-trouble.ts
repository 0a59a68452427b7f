import type { V1ContainerStatus, V1Pod } from "@kubernetes/client-node";
import { containersOf } from "./containers.ts";

export interface Trouble {
  /**
   * `unschedulable`: the scheduler refused it. `rejected`: the kubelet did. `evicted`: the cluster took it away.
   * `image` and `setup`: a container cannot start. `oom`: one ran out of memory.
   */
  kind: "unschedulable" | "rejected" | "evicted" | "image" | "setup" | "oom";
  message: string;
}

const IMAGE_REASONS = /^(ErrImage|ImagePullBackOff|InvalidImageName|ImageInspectError|RegistryUnavailable)/;
const SETUP_REASONS = /^(CreateContainer|RunContainerError|CrashLoopBackOff|StartError|ContainerCannotRun)/;
const REJECTION_REASONS = /^(OutOf|NodeAffinity|NodePorts|UnexpectedAdmissionError|PodOSNotSupported|Sysctl|Taint)/;
/** The scheduler also says "unschedulable" while a claim is still being made. */
const WAITS_FOR_CLAIM = /waiting for ephemeral volume|unbound immediate PersistentVolumeClaims|claim "[^"]*" not found/;

export const isFinished = ({ status }: V1Pod): boolean => status?.phase === "Succeeded" || status?.phase === "Failed";

export function containerStatus({ status }: V1Pod, name: string): V1ContainerStatus | undefined {
  return status?.containerStatuses?.find((container) => container.name === name);
}

export function podCondition({ status }: V1Pod, type: string) {
  return status?.conditions?.find((condition) => condition.type === type);
}

function containerTrouble(pod: V1Pod, { name, state }: V1ContainerStatus, init: boolean): Trouble | undefined {
  const spec = containersOf(pod.spec).find((c) => c.name === name);
  const { reason = "", message = "" } = state?.waiting ?? state?.terminated ?? {};
  if (IMAGE_REASONS.test(reason)) {
    return { kind: "image", message: `the image ${spec?.image} cannot be pulled (${reason}): ${message}` };
  }
  if (SETUP_REASONS.test(reason)) return { kind: "setup", message: `container ${name} cannot start: ${message}` };
  const exitCode = state?.terminated?.exitCode;
  if (reason === "OOMKilled" && exitCode) {
    const limit = spec?.resources?.limits?.memory;
    const cause = limit ? `at its memory limit of ${limit}` : "when the node ran out of memory";
    return { kind: "oom", message: `container ${name} was killed ${cause}` };
  }
  if (init && exitCode && spec?.restartPolicy !== "Always") {
    return { kind: "setup", message: `init container ${name} exited with ${exitCode}` };
  }
  return undefined;
}

/** What keeps a pod from starting or ended it, apart from its programs' own exit codes. */
export function podTrouble(pod: V1Pod): Trouble | undefined {
  const { phase, reason, message, nominatedNodeName, initContainerStatuses, containerStatuses } = pod.status ?? {};
  if (phase === "Failed" && reason) {
    return { kind: REJECTION_REASONS.test(reason) ? "rejected" : "evicted", message: `${reason}: ${message}` };
  }
  const scheduled = podCondition(pod, "PodScheduled");
  if (!pod.spec?.nodeName && scheduled?.reason === "Unschedulable") {
    const waits = nominatedNodeName || WAITS_FOR_CLAIM.test(scheduled.message ?? "");
    return waits ? undefined : { kind: "unschedulable", message: scheduled.message ?? "" };
  }
  return [
    ...(containerStatuses ?? []).map((status) => containerTrouble(pod, status, false)),
    ...(initContainerStatuses ?? []).map((status) => containerTrouble(pod, status, true)),
  ].find(Boolean);
}
