import type { V1ConfigMap, V1OwnerReference } from "@kubernetes/client-node";
import { paths } from "../shared/kube/paths.ts";
import type { Context } from "../shared/kube/watch.ts";
import type { namesOf, Release } from "../shared/config/release.ts";
import type { Clock } from "../shared/runtime/time.ts";
import type { Metrics } from "./report/metrics.ts";
import type { Problems } from "./state/problems.ts";

/** What the parts of a leader share. Its signal aborts the moment that leadership is lost, which ends every call. */
export interface Term extends Context {
  release: Release;
  names: ReturnType<typeof namesOf>;
  /** This replica's pod name. */
  identity: string;
  clock: Clock;
  /** The owners for what is made in the release's namespace and in the job namespace. */
  owners: { own: V1OwnerReference[]; jobs: V1OwnerReference[] };
  metrics: Metrics;
  problems: Problems;
  /** Asks for a pass of the reconciler. */
  wake(): void;
}

/** Being the controller lets `kubectl drain` evict pods without `--force`. */
export async function anchorOwner({ kube }: Context, namespace: string, name: string): Promise<V1OwnerReference[]> {
  const { metadata } = await kube.get<V1ConfigMap>(paths.configMaps(namespace, name));
  return [{ apiVersion: "v1", kind: "ConfigMap", name, uid: metadata?.uid ?? "", controller: true }];
}
