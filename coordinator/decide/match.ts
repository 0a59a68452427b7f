import type { V1NodeSelectorRequirement, V1NodeSelectorTerm, V1Taint, V1Toleration } from "@kubernetes/client-node";
import type { NodeTraits } from "../model/node.ts";
import type { Constraints } from "../model/shape.ts";

function holds({ operator, values = [] }: V1NodeSelectorRequirement, value: string | undefined): boolean {
  switch (operator) {
    case "In":
      return value !== undefined && values.includes(value);
    case "NotIn":
      return value === undefined || !values.includes(value);
    case "Exists":
      return value !== undefined;
    case "DoesNotExist":
      return value === undefined;
    case "Gt":
      return Number(value) > Number(values[0]);
    default:
      return Number(value) < Number(values[0]);
  }
}

function satisfies({ matchExpressions = [], matchFields = [] }: V1NodeSelectorTerm, node: NodeTraits): boolean {
  return (
    matchExpressions.length + matchFields.length > 0 &&
    matchExpressions.every((requirement) => holds(requirement, node.labels[requirement.key])) &&
    matchFields.every((requirement) => holds(requirement, node.name))
  );
}

function tolerates({ key, operator, value = "", effect }: V1Toleration, taint: V1Taint): boolean {
  if ((effect && effect !== taint.effect) || (key && key !== taint.key)) return false;
  return operator === "Exists" || value === (taint.value ?? "");
}

export interface Mismatch {
  kind: "platform" | "selector" | "taint";
  /** Completes the sentence "the node is ...". */
  words: string;
}

/** Why the scheduler would keep such a pod off the node. */
export function mismatch({ nodeSelector, terms, tolerations }: Constraints, node: NodeTraits): Mismatch | undefined {
  for (const key in nodeSelector) {
    if (node.labels[key] === nodeSelector[key]) continue;
    const isPlatform = key === "kubernetes.io/os" || key === "kubernetes.io/arch";
    return { kind: isPlatform ? "platform" : "selector", words: `without the label ${key}=${nodeSelector[key]}` };
  }
  if (terms && !terms.some((term) => satisfies(term, node))) {
    return { kind: "selector", words: "outside the pool's node affinity" };
  }
  const taint = node.taints.find(
    (each) => each.effect !== "PreferNoSchedule" && !tolerations?.some((toleration) => tolerates(toleration, each)),
  );
  return taint && { kind: "taint", words: `tainted with ${taint.key}, which the pool does not tolerate` };
}
