import { hasStatus, tolerate } from "../../shared/kube/client.ts";
import { paths } from "../../shared/kube/paths.ts";
import type { Lease, LeaseAnswer } from "../../shared/messages.ts";
import type { AgentContext } from "../context.ts";
import { admission, vacancyOf } from "../node/vacancy.ts";
import { pin } from "./pin.ts";

/** Turns a lease into a runner pod, if the freshest view of the node still has its room. */
export async function admit(context: AgentContext, lease: Lease, closed: string | undefined): Promise<LeaseAnswer> {
  const { kube, release, names, nodeName, view, log } = context;
  if (closed) return { accepted: false, cause: "node", message: `the node ${closed}` };
  const unbound = Object.entries(lease.pending).flatMap(([id, room]) =>
    view.pods.has(id) ? [] : [{ room, yields: false }],
  );
  const verdict = admission(lease.room, vacancyOf(view.node, [...view.tenants.values(), ...unbound]));
  if (typeof verdict === "object")
    return { accepted: false, cause: "node", message: `the node is short of ${verdict.short}` };
  const pod = pin(lease.pod, lease.id, nodeName, verdict === "takeover" ? names.takeoverClass : undefined);
  try {
    await kube.create(paths.pods(release.jobNamespace), pod).catch(tolerate(409));
  } catch (error) {
    if (!hasStatus(error, 400, 403, 404, 422, 429, 500)) throw error;
    return { accepted: false, cause: "pod", message: error.message };
  }
  log.debug({ berth: lease.id, takeover: verdict === "takeover" }, "runner pod created");
  return { accepted: true };
}
