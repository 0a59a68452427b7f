// What a pod's status says about the start and the end of the container that runs a step.
import type { V1Pod } from "@kubernetes/client-node";
import { CONTAINER } from "../../shared/pods/labels.ts";
import { containerStatus } from "../../shared/pods/pod-trouble.ts";
import { Refusal } from "../../shared/runtime/errors.ts";
import { STEP_CONTAINER } from "./drafts.ts";
import { lossOf, troubleOf, withWayOut } from "./progress.ts";

const stateOf = (pod: V1Pod | undefined, container: string) => pod && containerStatus(pod, container)?.state;

/** Returns `undefined` while the status does not say. */
export function whyJobContainerEnded(pod: V1Pod | undefined): string | undefined {
  const loss = lossOf(pod);
  if (loss !== undefined) return loss;
  const trouble = troubleOf(pod);
  if (trouble) return withWayOut(trouble);
  const exitCode = stateOf(pod, CONTAINER.job)?.terminated?.exitCode;
  return exitCode === undefined ? undefined : `it exited with ${exitCode}`;
}

/** Returns `undefined` while a container step is starting, and throws a `Refusal` if it never will. */
export function stepStartOf(pod: V1Pod | undefined): "started" | "no pod slot" | undefined {
  if (pod?.status?.reason === "OutOfpods") return "no pod slot";
  const loss = lossOf(pod);
  if (loss) throw new Refusal(loss);
  const trouble = troubleOf(pod);
  // A step that ran out of memory did start, and its output is still to be read.
  if (trouble && trouble.kind !== "oom") throw new Refusal(withWayOut(trouble));
  const state = stateOf(pod, STEP_CONTAINER);
  return state?.running || state?.terminated ? "started" : undefined;
}

/** Returns `undefined` while a container step runs, and throws a `Refusal` if its pod ended without an exit code. */
export function stepEndOf(pod: V1Pod | undefined): { exitCode: number; trouble?: string } | undefined {
  const exitCode = stateOf(pod, STEP_CONTAINER)?.terminated?.exitCode;
  if (exitCode !== undefined) {
    const trouble = troubleOf(pod);
    return { exitCode, trouble: trouble && withWayOut(trouble) };
  }
  if (!pod || pod.status?.phase === "Failed") {
    throw new Refusal(`the step's end is unknown, so it has failed: ${lossOf(pod)}`);
  }
  return undefined;
}
