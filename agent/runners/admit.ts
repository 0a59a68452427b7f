import { hasStatus, tolerate } from "../../shared/kube/client.ts";
import { paths } from "../../shared/kube/paths.ts";
import { LABEL } from "../../shared/pods/labels.ts";
import { merge } from "../../shared/runtime/merge.ts";
import type { LaunchRequest, LaunchAnswer } from "../../shared/protocol/messages.ts";
import { pin } from "../../shared/pods/pin.ts";
import { shortOf } from "../../shared/pods/room.ts";
import type { AgentContext } from "../node/context.ts";
import { vacancyOf } from "../node/vacancy.ts";

/** Turns a lease into a runner pod, if the freshest view of the node still has its room. */
export async function admit(
  context: AgentContext,
  lease: LaunchRequest,
  closed: string | undefined,
): Promise<LaunchAnswer> {
  const { kube, release, nodeName, view, log } = context;
  if (closed) return { accepted: false, cause: "node", message: `the node ${closed}` };
  const unbound = Object.entries(lease.pending).flatMap(([id, room]) => (view.pods.has(id) ? [] : [{ room }]));
  const short = shortOf(lease.room, vacancyOf(view.node, [...view.tenants.values(), ...unbound]).free);
  if (short) return { accepted: false, cause: "node", message: `the node is short of ${short}` };
  const pod = merge(pin(lease.pod, nodeName), { metadata: { name: lease.id, labels: { [LABEL.berth]: lease.id } } });
  try {
    await kube.create(paths.pods(release.jobNamespace), pod).catch(tolerate(409));
  } catch (error) {
    if (!hasStatus(error, 400, 403, 404, 422, 429, 500)) throw error;
    return { accepted: false, cause: "pod", message: error.message };
  }
  log.debug({ berth: lease.id }, "runner pod created");
  return { accepted: true };
}
