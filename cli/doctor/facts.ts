import type { V1Pod, V1ResourceQuota } from "@kubernetes/client-node";
import type { Values } from "../../shared/config/schema.ts";
import { messageOf } from "../../shared/runtime/errors.ts";
import type { Release } from "../../shared/config/release.ts";
import type { Status } from "../../shared/protocol/status.ts";
import { type Installation, installedValues, ownPods } from "../cluster/installation.ts";
import { Leader } from "../cluster/leader.ts";

/** What the doctor judges. A part that could not be read is missing, and `unread` says why. */
export interface Facts {
  release: Release;
  status?: Status;
  values?: Values;
  coordinators?: V1Pod[];
  agents?: V1Pod[];
  quotas?: V1ResourceQuota[];
  /** With an autoscaler, a pool may rightly have no node yet. */
  autoscaled: boolean;
  unread: Record<string, string>;
}

/** What Karpenter and Cluster Autoscaler leave in a cluster, managed ones included. */
const AUTOSCALER_SIGNS = ["/apis/karpenter.sh", "/api/v1/namespaces/kube-system/configmaps/cluster-autoscaler-status"];

export async function gatherFacts(installation: Installation): Promise<Facts> {
  const { kube, release } = installation;
  const unread: Facts["unread"] = {};
  const read = <T>(part: string, reading: Promise<T>) =>
    reading.catch((error: unknown) => void (unread[part] = messageOf(error)));
  const [status, values, coordinators, agents, quotas, signs] = await Promise.all([
    read("status", new Leader(installation).status()),
    read("values", installedValues(installation)),
    read("coordinator pods", ownPods(installation, "coordinator")),
    read("agent pods", ownPods(installation, "agent")),
    read("quotas", kube.list<V1ResourceQuota>(`/api/v1/namespaces/${release.jobNamespace}/resourcequotas`)),
    Promise.allSettled(AUTOSCALER_SIGNS.map((path) => kube.get(path))),
  ]);
  const autoscaled = signs.some((sign) => sign.status === "fulfilled");
  return { release, status, values, coordinators, agents, quotas, autoscaled, unread };
}
