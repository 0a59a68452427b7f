import type { V1Pod } from "@kubernetes/client-node";
import { Refusal } from "../../shared/runtime/errors.ts";
import { SECOND } from "../../shared/runtime/time.ts";
import type { Readiness } from "../../shared/protocol/pod-messages.ts";
import type { Drafted } from "./container.ts";
import type { BerthPods } from "./berth-pods.ts";
import { type Progress, progressOf } from "./progress.ts";
import { SHARED_NETWORK, type WorkflowDraft } from "./drafts.ts";

/** How long to watch two services of one image. Both pass a health check on one port, until the one that lost it exits. */
const TWINS_SETTLE = 3 * SECOND;

/** Whether two services of one image may want the same port. A clash of declared ports is refused before the pod is made. */
function mayClash(services: Drafted[]): boolean {
  const byImage = Map.groupBy(services, ({ request }) => request.image.replace(/[:@][^/]*$/, ""));
  return byImage.values().some((twins) => twins.length > 1 && twins.some(({ ports }) => ports.length === 0));
}

/** Waits until the workflow pod runs and its services are healthy. Throws a `Refusal` with the cause if they never will be. */
export async function awaitReadiness(
  pods: BerthPods,
  { pod, job, services }: WorkflowDraft,
  say: (line: string) => void,
): Promise<Readiness> {
  const name = pod.metadata?.name ?? "";
  const when = (done: (progress: Progress) => boolean) => (current: V1Pod | undefined) => {
    const progress = progressOf(current, job, services);
    return done(progress) ? progress : undefined;
  };
  let progress = await pods.untilStarted(
    name,
    when(({ state }) => state !== "starting"),
  );
  const startedAt = performance.now();
  while (progress.state === "unhealthy") {
    const { waitingFor } = progress;
    const first = waitingFor.reduce((a, b) => ((b.healthyWithinMs ?? 0) < (a.healthyWithinMs ?? 0) ? b : a));
    say(`Waiting for ${waitingFor.map(({ request }) => request.title).join(" and ")} to be healthy`);
    const left = startedAt + (first.healthyWithinMs ?? 0) - performance.now();
    const changed = when(
      (next) => next.state !== "starting" && (next.state !== "unhealthy" || !next.waitingFor.includes(first)),
    );
    progress = (await pods.untilAtMost(left, name, changed)) ?? {
      state: "failed",
      why: `${first.request.title} did not become healthy; check its --health-cmd, or give it more --health-retries (${(await pods.hindrance(name)) ?? "no check has ended yet"})`,
      culprit: first.container.name,
    };
  }
  if (progress.state === "ready" && mayClash(services)) {
    progress =
      (await pods.untilAtMost(
        TWINS_SETTLE,
        name,
        when(({ state }) => state === "failed" || state === "lost"),
      )) ?? progress;
  }
  if (progress.state === "ready") return { ip: progress.ip };
  if (progress.state !== "failed") {
    await pods.removeAndWait(name);
    return { lost: progress.state === "lost" ? progress.why : "it stopped" };
  }
  const log = progress.culprit ? await pods.logTail(name, progress.culprit) : "";
  const clash = /address (already )?in use|EADDRINUSE/i.test(log) ? `. ${SHARED_NETWORK}` : "";
  throw new Refusal(`${progress.why}${clash}${log && `\nThe end of its log:\n${log}`}`);
}
