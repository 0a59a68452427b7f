import type { V1Node, V1Pod } from "@kubernetes/client-node";
import { LABEL, type Role } from "../../shared/pods/labels.ts";
import { type Advert, type FillerKind, MOST_FILLER_KINDS } from "../../shared/protocol/messages.ts";
import { minus, plus, podRoom, type Room, toRoom } from "../../shared/pods/room.ts";

export interface Tenant {
  room: Room;
  /** A scout or usher of this release, which the coordinator can remove. */
  placeholder?: boolean;
  /** Someone else's pod of negative priority. */
  filler?: FillerKind;
  /** Of a DaemonSet, or static. */
  resident?: boolean;
}

export type Vacancy = Pick<Advert, "allocatable" | "attainable" | "free" | "reclaimable" | "fillers">;

/** A job had better ask for a new node than wait longer for a pod to leave. */
const LONGEST_FILLER_GRACE_SECONDS = 120;
const PLACEHOLDERS: (string | undefined)[] = ["scout", "usher"] satisfies Role[];

/** Where this release's job pods are, and what owns them. */
export interface Ownership {
  namespace: string;
  anchor: string;
}

export function tenantOf(pod: V1Pod, own: Ownership): Tenant {
  const { namespace = "", labels = {}, ownerReferences = [] } = pod.metadata ?? {};
  const room = podRoom(pod);
  if (namespace === own.namespace && ownerReferences[0]?.name === own.anchor)
    return { room, placeholder: PLACEHOLDERS.includes(labels[LABEL.role]) };
  if (ownerReferences.some(({ kind }) => kind === "DaemonSet" || kind === "Node")) return { room, resident: true };
  const { priority = 0, terminationGracePeriodSeconds = 0 } = pod.spec ?? {};
  return priority < 0 && terminationGracePeriodSeconds <= LONGEST_FILLER_GRACE_SECONDS
    ? { room, filler: { namespace, labels } }
    : { room };
}

export function vacancyOf(node: V1Node | undefined, tenants: Iterable<Tenant>): Vacancy {
  const allocatable = toRoom(node?.status?.allocatable);
  const kinds = new Map<string, FillerKind>();
  let [attainable, free, reclaimable, filled]: [Room, Room, Room, Room] = [allocatable, allocatable, {}, {}];
  for (const { room, placeholder, filler, resident } of tenants) {
    free = minus(free, room);
    if (resident) attainable = minus(attainable, room);
    if (placeholder) reclaimable = plus(reclaimable, room);
    if (!filler) continue;
    // An usher cannot preempt for pod slots: it needs only one.
    filled = plus(filled, { ...room, pods: 0 });
    // Nothing replaces a pod without labels, and its kind would match its whole namespace.
    if (Object.keys(filler.labels).length > 0) kinds.set(JSON.stringify(filler), filler);
  }
  const fillers = { room: filled, kinds: [...kinds.values()].slice(0, MOST_FILLER_KINDS) };
  return { allocatable, attainable, free, reclaimable: plus(reclaimable, filled), fillers };
}
