import type { V1Node, V1Pod } from "@kubernetes/client-node";
import { LABEL, type Role } from "../../shared/pods/labels.ts";
import { type Advert, type FillerKind, MOST_FILLER_KINDS } from "../../shared/protocol/messages.ts";
import { minus, plus, podRoom, type Room, toRoom } from "../../shared/pods/room.ts";

/** One pod of the node, as far as its room matters. */
export interface Tenant {
  room: Room;
  /** A scout or usher of this release, which the coordinator can remove. */
  removable?: boolean;
  /** Someone else's pod of negative priority. */
  filler?: FillerKind;
  /** A pod of a DaemonSet or a static pod, which never leaves. */
  resident?: boolean;
}

export type Vacancy = Pick<Advert, "allocatable" | "attainable" | "free" | "reclaimable" | "fillers">;

/** A pod with a longer grace period is not counted as a filler, since a new node would come sooner than it leaves. */
const LONGEST_FILLER_GRACE_SECONDS = 120;
const REMOVABLE_ROLES: (string | undefined)[] = ["scout", "usher"] satisfies Role[];

/** Where this release's job pods are, and what owns them. */
export interface Ownership {
  namespace: string;
  anchor: string;
}

export function tenantOf(pod: V1Pod, own: Ownership): Tenant {
  const { namespace = "", labels = {}, ownerReferences = [] } = pod.metadata ?? {};
  const room = podRoom(pod);
  if (namespace === own.namespace && ownerReferences[0]?.name === own.anchor)
    return { room, removable: REMOVABLE_ROLES.includes(labels[LABEL.role]) };
  if (ownerReferences.some(({ kind }) => kind === "DaemonSet" || kind === "Node")) return { room, resident: true };
  const { priority = 0, terminationGracePeriodSeconds = 0 } = pod.spec ?? {};
  return priority < 0 && terminationGracePeriodSeconds <= LONGEST_FILLER_GRACE_SECONDS
    ? { room, filler: { namespace, labels } }
    : { room };
}

export function vacancyOf(node: V1Node | undefined, tenants: Iterable<Tenant>): Vacancy {
  const allocatable = toRoom(node?.status?.allocatable);
  const kinds = new Map<string, FillerKind>();
  let attainable = allocatable;
  let free = allocatable;
  let reclaimable: Room = {};
  let filled: Room = {};
  for (const { room, removable, filler, resident } of tenants) {
    free = minus(free, room);
    if (resident) attainable = minus(attainable, room);
    if (removable) reclaimable = plus(reclaimable, room);
    if (!filler) continue;
    // A filler's pod slot cannot be reclaimed: the usher that preempts fillers is one pod, and so frees one slot at most.
    filled = plus(filled, { ...room, pods: 0 });
    // A filler without labels has no controller to replace it, and an empty selector would match its whole namespace.
    if (Object.keys(filler.labels).length > 0) kinds.set(JSON.stringify(filler), filler);
  }
  const fillers = { room: filled, kinds: [...kinds.values()].slice(0, MOST_FILLER_KINDS) };
  return { allocatable, attainable, free, reclaimable: plus(reclaimable, filled), fillers };
}
