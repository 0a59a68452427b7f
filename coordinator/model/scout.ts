import type { PodView } from "../../shared/pods/pod-view.ts";
import type { Room } from "../../shared/pods/room.ts";

/** A pause pod of a berth's size. While it is pending autoscalers add a node for it, and once bound it holds room. */
export interface Scout {
  readonly name: string;
  readonly poolKey: string;
  readonly revision: string;
  readonly requestedAt: number;
  /** When the API server accepted the pod. */
  readonly createdAt?: number;
  /** Unset until our watch shows the pod. */
  readonly pod?: PodView;
  /** When the pod was bound, and the room that it holds since. */
  readonly landedAt?: number;
  readonly room?: Room;
  /** We are deleting it. */
  readonly leaving?: boolean;
}
