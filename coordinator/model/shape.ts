import type { V1NodeSelectorTerm, V1Pod, V1Toleration } from "@kubernetes/client-node";
import type { Room } from "../../shared/pods/room.ts";

/** Where a pod may run. */
export interface Constraints {
  nodeSelector?: Record<string, string>;
  /** Required node affinity: any one term must hold. */
  terms?: V1NodeSelectorTerm[];
  tolerations?: V1Toleration[];
}

/** The pods that a pool makes, and what they need once the API server has admitted them. */
export interface Shape {
  /** A hash of the runner pod. Berths of another revision are replaced while they have no job. */
  revision: string;
  /** Where the pool's berths run. */
  namespace: string;
  /** The ConfigMap that holds the programs that run inside the pods. */
  programs: string;
  runner: V1Pod;
  scout: V1Pod;
  /** What one berth takes from its node. */
  room: Room;
  constraints: Constraints;
  /** Warnings for the pool's owner. They stop no job. */
  notes: string[];
}
