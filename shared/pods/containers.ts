import type { V1Container, V1PodSpec } from "@kubernetes/client-node";

/** A pod's containers and init containers. A template's spec may lack either list. */
export const containersOf = ({ containers = [], initContainers = [] }: Partial<V1PodSpec> = {}): V1Container[] => [
  ...containers,
  ...initContainers,
];
