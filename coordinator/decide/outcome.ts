import type { Outcome } from "../../shared/protocol/status.ts";
import { EXIT } from "../../shared/protocol/supervision.ts";
import { type Berth, hasTakenJob } from "../model/berth.ts";

export type { Outcome };

/** The kubelet's words when a pod is evicted for its own use, and not for the node's sake. */
const OWN_FAULT = /exceeds the total limit|exceeded its local ephemeral storage limit|exceeds the limit/;

function withJob({ pod, stage, lost, node, completedAt, givenUp }: Berth): Outcome {
  const { exit, trouble, disruption, deleting } = pod ?? {};
  if (stage === "stopped" || exit?.code === EXIT.stoppedBusy) {
    const cause = deleting ? (disruption ?? "its pod was deleted") : `its node ${node} was going away`;
    return { kind: "lost", message: exit?.message || `the job was stopped, as ${cause}` };
  }
  if (trouble?.kind === "oom")
    return { kind: "crashed", message: `${trouble.message}; give it more memory in runner.resources` };
  if (stage === "done" || exit?.code === EXIT.done) return { kind: "done", message: "" };
  if (trouble?.kind === "evicted")
    return { kind: OWN_FAULT.test(trouble.message) ? "crashed" : "lost", message: trouble.message };
  if (exit?.code === EXIT.crashed && exit.message) return { kind: "crashed", message: exit.message };
  if (completedAt !== undefined && !exit && !givenUp) return { kind: "done", message: "" };
  if (lost) return { kind: "lost", message: `the node ${node} was lost` };
  if (!exit || deleting) return { kind: "lost", message: disruption ?? "the pod was deleted" };
  return { kind: "crashed", message: `the runner's container exited with ${exit.code}` };
}

function withoutJob({ pod, lost, retiring, goneAt }: Berth): Outcome {
  const { exit, trouble, deleting } = pod ?? {};
  if (trouble?.kind === "unschedulable" || trouble?.kind === "rejected")
    return { kind: "refused", message: trouble.message };
  if (exit?.code === EXIT.outdated) {
    return {
      kind: "failed-to-start",
      message: "GitHub refuses this version of the runner as too old; set a newer runner.image",
    };
  }
  const sentAway = lost || retiring || deleting || trouble?.kind === "evicted" || (goneAt !== undefined && !exit);
  if (sentAway || exit?.code === EXIT.done) return { kind: "unused", message: "" };
  const hint = trouble?.kind === "image" ? "; check the image's name and the pool's imagePullSecrets" : "";
  const message = trouble?.message ?? (exit?.message || `the runner's container exited with ${exit?.code}`);
  return { kind: "failed-to-start", message: message + hint };
}

/** For a berth that has ended, or that is in trouble before its job. */
export const outcomeOf = (berth: Berth): Outcome => (hasTakenJob(berth) ? withJob(berth) : withoutJob(berth));
