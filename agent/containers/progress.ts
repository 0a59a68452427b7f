import type { V1Pod } from "@kubernetes/client-node";
import { containerStatus, podCondition, podTrouble, type Trouble } from "../../shared/pods/pod-trouble.ts";
import type { Drafted } from "./container.ts";
import { withoutSeeders } from "./seeder.ts";

/** What keeps a job's pod from starting, or ended it. */
export const troubleOf = (pod: V1Pod | undefined): Trouble | undefined => pod && podTrouble(withoutSeeders(pod));

/** Why a pod was taken away, if it has been. */
export function lossOf(pod: V1Pod | undefined): string | undefined {
  if (!pod) return "the pod was deleted";
  const trouble = podTrouble(pod);
  if (trouble?.kind === "evicted" || trouble?.kind === "rejected") return trouble.message;
  if (!pod.metadata?.deletionTimestamp) return undefined;
  return podCondition(pod, "DisruptionTarget")?.message ?? "the pod was deleted";
}

const WAY_OUT: Partial<Record<Trouble["kind"], string>> = {
  image: "Check the image's name, and its credentials in the workflow or the pool's imagePullSecrets.",
  oom: "Raise workflow.resources.limits.memory in the pool, or use a larger pool.",
};

export function withWayOut({ kind, message }: Trouble): string {
  const needsShell = /container job cannot start.*"sh": executable file not found/s.test(message);
  const wayOut = needsShell ? "A job's image must have sh." : WAY_OUT[kind];
  return wayOut ? `${message}. ${wayOut}` : message;
}

/** Whether a new pod could fare better. Of the kubelet's refusals, only a lack of pod slots goes away by itself. */
const isWorthRemaking = (pod: V1Pod | undefined): boolean =>
  !pod || podTrouble(pod)?.kind !== "rejected" || pod.status?.reason === "OutOfpods";

export type Progress =
  | { state: "starting" }
  | { state: "unhealthy"; waitingFor: Drafted[] }
  | { state: "ready"; ip: string }
  | { state: "lost"; why: string }
  /** `culprit` is the container whose log explains it. */
  | { state: "failed"; why: string; culprit?: string };

/** How far the workflow pod has come. */
export function progressOf(pod: V1Pod | undefined, job: Drafted | undefined, services: Drafted[]): Progress {
  const loss = lossOf(pod);
  if (!pod || loss) return { state: isWorthRemaking(pod) ? "lost" : "failed", why: loss ?? "" };
  const trouble = troubleOf(pod);
  if (trouble) return { state: "failed", why: withWayOut(trouble) };
  const all = (job ? [job, ...services] : services).map((each) => ({
    each,
    status: containerStatus(pod, each.container.name),
  }));
  for (const { each, status } of all) {
    const code = status?.state?.terminated?.exitCode;
    const mayEnd = code === 0 && each !== job && each.healthyWithinMs === undefined;
    if (code !== undefined && !mayEnd)
      return { state: "failed", why: `${each.request.title} exited with ${code}`, culprit: each.container.name };
  }
  const ip = pod.status?.podIP;
  if (!ip || all.some(({ status }) => !status?.state || status.state.waiting)) return { state: "starting" };
  const waitingFor = all
    .filter(({ each, status }) => each !== job && each.healthyWithinMs !== undefined && !status?.started)
    .map(({ each }) => each);
  return waitingFor.length > 0 ? { state: "unhealthy", waitingFor } : { state: "ready", ip };
}
