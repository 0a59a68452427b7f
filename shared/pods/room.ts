import type { V1Container, V1ContainerStatus, V1Pod } from "@kubernetes/client-node";
import { ANNOTATION, LABEL } from "./labels.ts";
import { formatQuantity, parseQuantity } from "./quantity.ts";

/** Amounts by resource name, in the units of `parseQuantity`. A missing resource is zero. */
export type Room = Record<string, number>;

export function toRoom(quantities: Record<string, string | number> = {}): Room {
  return Object.fromEntries(Object.entries(quantities).map(([name, value]) => [name, parseQuantity(name, value)]));
}

export function toQuantities(room: Room): Record<string, string> {
  return Object.fromEntries(Object.entries(room).map(([name, amount]) => [name, formatQuantity(name, amount)]));
}

function combine(a: Room, b: Room, operation: (x: number, y: number) => number): Room {
  const result = { ...a };
  for (const name in b) result[name] = operation(a[name] ?? 0, b[name] ?? 0);
  return result;
}

export const plus = (a: Room, b: Room): Room => combine(a, b, (x, y) => x + y);
export const minus = (a: Room, b: Room): Room => combine(a, b, (x, y) => x - y);
export const total = (rooms: Room[]): Room => rooms.reduce(plus, {});
const larger = (a: Room, b: Room): Room => combine(a, b, Math.max);

/** The first resource of `need` that `room` and `extra` together do not cover. */
export function shortOf(need: Room, room: Room, extra?: Room): string | undefined {
  for (const name in need) {
    const amount = need[name] ?? 0;
    if (amount > 0 && amount > (room[name] ?? 0) + (extra?.[name] ?? 0)) return name;
  }
  return undefined;
}

/** During a resize a container holds the larger of what it asks for and what it has. */
function containerRoom(container: V1Container, statuses: V1ContainerStatus[] = []): Room {
  const status = statuses.find(({ name }) => name === container.name);
  const asked = toRoom({ ...container.resources?.limits, ...container.resources?.requests });
  return larger(asked, larger(toRoom(status?.resources?.requests), toRoom(status?.allocatedResources)));
}

/** How many of its node's pod slots a pod counts for. A slot cannot be reserved, so a runner pod counts its workflow pod's too. */
function podSlots({ metadata }: V1Pod): number {
  if (metadata?.labels?.[LABEL.role] === "workflow") return 0;
  return metadata?.annotations?.[ANNOTATION.workflow] ? 2 : 1;
}

/** What a pod takes from its node, by the scheduler's rules. */
export function podRoom(pod: V1Pod): Room {
  const { spec, status } = pod;
  let running: Room = {};
  let peak: Room = {};
  for (const container of spec?.initContainers ?? []) {
    const during = plus(running, containerRoom(container, status?.initContainerStatuses));
    if (container.restartPolicy === "Always") running = during;
    else peak = larger(peak, during);
  }
  for (const container of spec?.containers ?? []) {
    running = plus(running, containerRoom(container, status?.containerStatuses));
  }
  const requests = { ...larger(running, peak), ...toRoom(spec?.resources?.requests) };
  return { ...plus(requests, toRoom(spec?.overhead)), pods: podSlots(pod) };
}

export function describeRoom(room: Room): string {
  return Object.entries(toQuantities(room))
    .filter(([name, amount]) => name !== "pods" && amount !== "0")
    .map(([name, amount]) => `${amount} ${name === "cpu" ? "CPU" : name}`)
    .join(", ");
}
