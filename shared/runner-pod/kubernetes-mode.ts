import type { V1Container, V1Pod, V1PodSpec } from "@kubernetes/client-node";
import type { Pool } from "../config/schema.ts";
import { ANNOTATION, CONTAINER } from "../pods/labels.ts";
import { merge, type Part } from "../runtime/merge.ts";
import { podRoom, toQuantities, toRoom } from "../pods/room.ts";
import { burstable, type WorkflowPlan } from "../pods/workflow-plan.ts";
import { helperContainer, podDefaults, podIdentity, type RunnerInfo, type Setting } from "./common.ts";
import { JOB_DEFAULTS, resourcesOf } from "./resources.ts";

/** As under Docker, any user may listen on a low port. Baseline Pod Security allows this one. */
const lowPorts = (spec: Partial<V1PodSpec> | undefined): Part<V1PodSpec> =>
  spec?.hostNetwork
    ? {}
    : { securityContext: { sysctls: [{ name: "net.ipv4.ip_unprivileged_port_start", value: "0" }] } };

function workflowPlan(pool: Pool, setting: Setting, runner: RunnerInfo, onClaim: boolean): WorkflowPlan {
  const {
    template,
    resources,
    allowPrivileged = false,
    allowCapabilities = [],
    allowHostPaths = [],
  } = pool.workflow ?? {};
  const inherited = pool.runner.template?.spec;
  const job = {
    name: CONTAINER.job,
    resources: burstable(resourcesOf(CONTAINER.job, template, resources, JOB_DEFAULTS)),
  };
  const { metadata, spec = { containers: [] } } = merge(
    podDefaults(setting),
    { spec: lowPorts(template?.spec) },
    { spec: { terminationGracePeriodSeconds: runner.graceSeconds, imagePullSecrets: inherited?.imagePullSecrets } },
    template,
    {
      spec: {
        containers: [job],
        tolerations: [...(inherited?.tolerations ?? []), ...(template?.spec?.tolerations ?? [])],
      },
    },
    podIdentity(pool, setting, "workflow"),
  );
  return {
    ...metadata,
    spec: { ...spec, containers: spec.containers.filter(({ name }) => name !== CONTAINER.job) },
    job: spec.containers.find(({ name }) => name === CONTAINER.job) ?? job,
    kubeletRoot: onClaim ? undefined : (pool.workspace?.kubeletRoot ?? "/var/lib/kubelet"),
    allow: { privileged: allowPrivileged, capabilities: allowCapabilities, hostPaths: allowHostPaths },
  };
}

/** The sidecar `room` holds the workflow pod's share until the agent hands it over. */
export function kubernetesLayer(pool: Pool, setting: Setting, runner: RunnerInfo, onClaim: boolean): Part<V1Pod> {
  const plan = workflowPlan(pool, setting, runner, onClaim);
  const { pods: _, ...share } = podRoom({ spec: { ...plan.spec, containers: [plan.job, ...plan.spec.containers] } });
  // The sidecar gets limits of its own, since a LimitRange's default limits could be below its requests.
  const limits = Object.entries(toRoom(plan.job.resources?.limits)).map(([name, limit]) => [
    name,
    Math.max(limit, share[name] ?? 0),
  ]);
  const room: V1Container = {
    ...helperContainer(CONTAINER.room, runner),
    restartPolicy: "Always",
    command: ["/bin/sh", "-c", "trap 'exit 0' TERM; sleep 2147483647 & wait"],
    resources: burstable({ requests: toQuantities(share), limits: toQuantities(Object.fromEntries(limits)) }),
  };
  return {
    metadata: { annotations: { [ANNOTATION.workflow]: JSON.stringify(plan) } },
    spec: { ...lowPorts(pool.runner.template?.spec), initContainers: [room] },
  };
}
