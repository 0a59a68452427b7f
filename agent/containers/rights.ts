import type { V1SecurityContext } from "@kubernetes/client-node";
import { Refusal } from "../../shared/runtime/errors.ts";
import { merge } from "../../shared/runtime/merge.ts";
import type { WorkflowPlan } from "../../shared/pods/workflow-plan.ts";
import type { Options } from "./options.ts";

export function notAllowed(what: string, key: string): Refusal {
  return new Refusal(`${what} would widen the job's rights; the pool must allow it with workflow.${key}`);
}

export function numericId(text: string, option: string): number {
  if (text === "root") return 0;
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw new Refusal(`Kubernetes cannot look up the name in ${option} ${text.slice(0, 40)}; give the numeric id`);
}

function user({ job, spec }: WorkflowPlan, text: string | undefined): V1SecurityContext {
  if (!text) return {};
  const [name = "", group] = text.split(":");
  const asked = { runAsUser: numericId(name, "--user"), runAsGroup: group ? numericId(group, "--user") : undefined };
  for (const key of ["runAsUser", "runAsGroup"] as const) {
    const fixed = job.securityContext?.[key] ?? spec.securityContext?.[key];
    if (fixed !== undefined && asked[key] !== undefined && asked[key] !== fixed) {
      throw new Refusal(`the pool's workflow.template fixes ${key} at ${fixed}; remove --user`);
    }
  }
  return asked;
}

function hardening({ allow }: WorkflowPlan, option: string): V1SecurityContext {
  if (/^no-new-privileges([:=]true)?$/.test(option)) return { allowPrivilegeEscalation: false };
  if (!allow.privileged) throw notAllowed("--security-opt", "allowPrivileged");
  if (/^seccomp[:=]unconfined$/.test(option)) return { seccompProfile: { type: "Unconfined" } };
  if (/^apparmor[:=]unconfined$/.test(option)) return { appArmorProfile: { type: "Unconfined" } };
  throw new Refusal(
    "of --security-opt, only no-new-privileges, seccomp=unconfined and apparmor=unconfined can be applied to a pod",
  );
}

/** The pool's security context, with as much of the job's options as the pool allows. Anything more is refused. */
export function securityContextOf(plan: WorkflowPlan, options: Options): V1SecurityContext {
  const base = plan.job.securityContext ?? {};
  const capability = (name: string) => name.toUpperCase().replace(/^CAP_/, "");
  const add = options["cap-add"]?.map(capability);
  const drop = options["cap-drop"]?.map(capability);
  const refused = add?.find(
    (name) => !plan.allow.privileged && !plan.allow.capabilities.map(capability).includes(name),
  );
  if (refused !== undefined) throw notAllowed(`--cap-add ${refused.slice(0, 40)}`, "allowCapabilities");
  if (options.privileged && !plan.allow.privileged) throw notAllowed("--privileged", "allowPrivileged");
  return merge(
    base,
    user(plan, options.user?.at(-1)),
    options.privileged && { privileged: true },
    options["read-only"] && { readOnlyRootFilesystem: true },
    add && { capabilities: { add: [...(base.capabilities?.add ?? []), ...add] } },
    drop && { capabilities: { drop: [...(base.capabilities?.drop ?? []), ...drop] } },
    ...(options["security-opt"] ?? []).map((option) => hardening(plan, option)),
  );
}
