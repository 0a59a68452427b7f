import type { V1Container, V1PodSpec } from "@kubernetes/client-node";

/** With the init containers. A template's spec may have neither list. */
export const containersOf = ({ containers = [], initContainers = [] }: Partial<V1PodSpec> = {}): V1Container[] => [
  ...containers,
  ...initContainers,
];
