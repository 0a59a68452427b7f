import type { Outcome } from "../../shared/protocol/status.ts";
import { EXIT } from "../../shared/protocol/supervision.ts";
import { type Berth, isNodeLost, type Job, jobOf } from "../model/berth.ts";

/** The kubelet's words when it evicts a pod for the pod's own use of disk, and not for the node's sake. */
const OWN_FAULT = /exceeds the total limit|exceeded its local ephemeral storage limit|exceeds the limit/;

const DONE: Outcome = { kind: "done", message: "" };
const UNUSED: Outcome = { kind: "unused", message: "" };
const lost = (message: string): Outcome => ({ kind: "lost", message });
const crashed = (message: string): Outcome => ({ kind: "crashed", message });
const failedToStart = (message: string): Outcome => ({ kind: "failed-to-start", message });

/** How a berth ended. It is also asked of a berth whose pod is in trouble before it has had a job. */
export function outcomeOf(berth: Berth): Outcome {
  const job = jobOf(berth);
  return job ? outcomeWithJob(berth, job) : outcomeWithoutJob(berth);
}

/** A job is declared lost here, when infrastructure ended its runner. The most direct evidence is weighed first. */
function outcomeWithJob(berth: Berth, job: Job): Outcome {
  const { exit, trouble, disruption, deleting } = berth.runnerPod.view ?? {};
  if (berth.stage === "stopped" || exit?.code === EXIT.stoppedBusy) {
    const cause = deleting ? (disruption ?? "its pod was deleted") : `its node ${berth.node} was going away`;
    return lost(exit?.message || `the job was stopped, as ${cause}`);
  }
  if (trouble?.kind === "oom") return crashed(`${trouble.message}; give it more memory in runner.resources`);
  if (berth.stage === "done" || exit?.code === EXIT.done) return DONE;
  if (trouble?.kind === "evicted") {
    return OWN_FAULT.test(trouble.message) ? crashed(trouble.message) : lost(trouble.message);
  }
  if (exit?.code === EXIT.crashed && exit.message) return crashed(exit.message);
  if (job.completion === "reported" && !exit) return DONE;
  if (isNodeLost(berth)) return lost(`the node ${berth.node} was lost`);
  if (!exit || deleting) return lost(disruption ?? "the pod was deleted");
  return crashed(`the runner's container exited with ${exit.code}`);
}

function outcomeWithoutJob(berth: Berth): Outcome {
  const { exit, trouble } = berth.runnerPod.view ?? {};
  if (trouble?.kind === "unschedulable" || trouble?.kind === "rejected") {
    return { kind: "refused", message: trouble.message };
  }
  if (exit?.code === EXIT.outdated) {
    return failedToStart("GitHub refuses this version of the runner as too old; set a newer runner.image");
  }
  if (wasTakenAway(berth) || exit?.code === EXIT.done) return UNUSED;
  if (trouble?.kind === "image") {
    return failedToStart(`${trouble.message}; check the image's name and the pool's imagePullSecrets`);
  }
  if (trouble) return failedToStart(trouble.message);
  return failedToStart(exit?.message || `the runner's container exited with ${exit?.code}`);
}

/** We or the cluster ended the berth, so its end is no fault of its pool. */
function wasTakenAway(berth: Berth): boolean {
  const { state, view } = berth.runnerPod;
  const { phase } = berth.phase === "ended" ? berth.last : berth;
  const vanished = state === "gone" && !view.exit;
  return phase === "retiring" || isNodeLost(berth) || view?.trouble?.kind === "evicted" || vanished;
}
