import type { CoreV1Event } from "@kubernetes/client-node";
import type { Kube } from "./client.ts";
import { paths } from "./paths.ts";

/** The newest Event of a pod: the only place where a slow pull or a failing mount shows. */
export async function lastEvent(kube: Kube, namespace: string, podUid: string): Promise<CoreV1Event | undefined> {
  const events = await kube.list<CoreV1Event>(paths.events(namespace), {
    fieldSelector: `involvedObject.uid=${podUid}`,
  });
  const time = (event: CoreV1Event) => new Date(event.lastTimestamp ?? event.eventTime ?? 0).getTime();
  return events.toSorted((a, b) => time(a) - time(b)).at(-1);
}
