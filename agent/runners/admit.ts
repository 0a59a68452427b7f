import { hasStatus, tolerate } from "../../shared/kube/client.ts";
import { paths } from "../../shared/kube/paths.ts";
import { LABEL } from "../../shared/pods/labels.ts";
import { merge } from "../../shared/runtime/merge.ts";
import type { LaunchRequest, LaunchAnswer } from "../../shared/protocol/messages.ts";
import { pin } from "../../shared/pods/pin.ts";
import { shortOf } from "../../shared/pods/room.ts";
import type { AgentContext } from "../node/context.ts";
import { vacancyOf } from "../node/vacancy.ts";

/** Creates a berth's runner pod, if the agent's own view of the node still has room for it. */
export async function admit(
  context: AgentContext,
  launch: LaunchRequest,
  closed: string | undefined,
): Promise<LaunchAnswer> {
  const { kube, release, nodeName, view, log } = context;
  if (closed) return { accepted: false, cause: "node", message: `the node ${closed}` };
  // Berths that were launched just before this one take room too, though their pods are not on the node yet.
  const unbound = Object.entries(launch.pending).flatMap(([id, room]) => (view.pods.has(id) ? [] : [{ room }]));
  const short = shortOf(launch.room, vacancyOf(view.node, [...view.tenants.values(), ...unbound]).free);
  if (short) return { accepted: false, cause: "node", message: `the node is short of ${short}` };
  const pod = merge(pin(launch.pod, nodeName), { metadata: { name: launch.id, labels: { [LABEL.berth]: launch.id } } });
  try {
    await kube.create(paths.pods(release.jobNamespace), pod).catch(tolerate(409));
  } catch (error) {
    if (!hasStatus(error, 400, 403, 404, 422, 429, 500)) throw error;
    return { accepted: false, cause: "pod", message: error.message };
  }
  log.debug({ berth: launch.id }, "runner pod created");
  return { accepted: true };
}
