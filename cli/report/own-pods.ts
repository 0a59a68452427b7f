import type { V1Pod } from "@kubernetes/client-node";
import { podCondition, podTrouble } from "../../shared/pods/pod-trouble.ts";
import { namesOf, type Release } from "../../shared/config/release.ts";

export const isReady = (pod: V1Pod): boolean => podCondition(pod, "Ready")?.status === "True";

/** Describes one of these pods that is not ready, preferring one with a known cause. */
export function whyNotReady(pods: V1Pod[]): string | undefined {
  const unready = pods.filter((pod) => !isReady(pod));
  const pod = unready.find(podTrouble) ?? unready[0];
  return pod && `the pod ${pod.metadata?.name} is not ready: ${podTrouble(pod)?.message ?? pod.status?.phase}`;
}

/** Why no leader answers, and what to look at. `pods` are the coordinators, if they could be listed. */
export function explainSilence(
  release: Release,
  holder: string | undefined,
  pods: V1Pod[] | undefined,
  error: string,
): string {
  const kubectl = `kubectl -n ${release.namespace}`;
  const deployment = `deployment/${namesOf(release).coordinatorService}`;
  if (/response: 403/.test(error)) {
    return `you may not port-forward to the leader ${holder}; ask for get and create on pods/portforward in ${release.namespace}`;
  }
  if (!pods || /forbidden/.test(error)) return `cannot reach the leader: ${error}`;
  if (pods.length === 0)
    return `no coordinator leads, as there is no coordinator pod; see ${kubectl} describe ${deployment}`;
  const leader = pods.find(({ metadata }) => metadata?.name === holder);
  if (leader && isReady(leader))
    return `the leader ${holder} does not answer (${error}); see ${kubectl} logs ${holder}`;
  if (!pods.some(isReady)) return `no coordinator leads, as ${whyNotReady(pods)}; see ${kubectl} describe pods`;
  return `no coordinator leads; a standby takes over within 20 s, or else see ${kubectl} logs ${deployment}`;
}
