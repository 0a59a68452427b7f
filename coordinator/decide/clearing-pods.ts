import type { V1Pod } from "@kubernetes/client-node";
import { ANNOTATION, LABEL, type Role } from "../../shared/pods/labels.ts";
import { merge } from "../../shared/runtime/merge.ts";
import type { FillerKind } from "../../shared/protocol/messages.ts";
import { pin } from "../../shared/pods/pin.ts";
import { withoutRequests } from "../../shared/pods/workflow-plan.ts";

interface Identity {
  name: string;
  node: string;
  priorityClassName: string;
}

const named = (name: string, role: Role) => ({ metadata: { name, labels: { [LABEL.role]: role } } });

/**
 * A fence takes no room, and its anti-affinity keeps scouts and these kinds of filler off its node. The scheduler would
 * otherwise give cleared room to a pending one, long before a runner pod could ask for it.
 */
export function fencePod(scout: V1Pod, { name, node, priorityClassName }: Identity, kinds: FillerKind[]): V1Pod {
  const unwanted = [{ namespace: undefined, labels: { [LABEL.role]: "scout" } }, ...kinds];
  const terms = unwanted.map(({ namespace, labels }) => ({
    topologyKey: "kubernetes.io/hostname",
    namespaces: namespace ? [namespace] : undefined,
    labelSelector: { matchLabels: labels },
  }));
  const containers = (scout.spec?.containers ?? []).map(({ resources, ...container }) => {
    const { cpu = "0", memory = "0" } = resources?.limits ?? {};
    return withoutRequests({ ...container, resources: { limits: { cpu, memory } } });
  });
  return merge<V1Pod>({ ...scout, spec: { ...scout.spec, containers, affinity: undefined } }, named(name, "fence"), {
    metadata: { annotations: { [ANNOTATION.node]: node } },
    spec: {
      nodeName: node,
      priorityClassName,
      affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: terms } },
    },
  });
}

/**
 * An usher requests the room of these scouts on one node. At priority 0 it preempts fillers, and no other neighbour.
 */
export function usherPod(scouts: V1Pod[], { name, node, priorityClassName }: Identity): V1Pod {
  const [first = {}] = scouts;
  const containers = scouts
    .flatMap(({ spec }) => spec?.containers ?? [])
    .map((container, index) => ({ ...container, name: `berth-${index}` }));
  const pod = { ...first, spec: { ...first.spec, containers, priorityClassName } };
  return merge(pin(pod, node), named(name, "usher"));
}
