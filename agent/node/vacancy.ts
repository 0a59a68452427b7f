import type { V1Node } from "@kubernetes/client-node";
import { minus, plus, type Room, shortOf, toRoom } from "../../shared/room.ts";
import type { Tenant } from "./view.ts";

export interface Vacancy {
  allocatable: Room;
  attainable: Room;
  free: Room;
  reclaimable: Room;
}

export function vacancyOf(node: V1Node | undefined, tenants: Iterable<Tenant>): Vacancy {
  const allocatable = toRoom(node?.status?.allocatable);
  const vacancy: Vacancy = { allocatable, attainable: allocatable, free: allocatable, reclaimable: {} };
  for (const { room, yields, resident } of tenants) {
    vacancy.free = minus(vacancy.free, room);
    if (yields) vacancy.reclaimable = plus(vacancy.reclaimable, room);
    else if (resident) vacancy.attainable = minus(vacancy.attainable, room);
  }
  return vacancy;
}

/** A berth may preempt only where pods that are there to give way cover what is missing. */
export function admission(room: Room, { free, reclaimable }: Vacancy): "fits" | "takeover" | { short: string } {
  if (!shortOf(room, free)) return "fits";
  const short = shortOf(room, free, reclaimable);
  return short ? { short } : "takeover";
}
