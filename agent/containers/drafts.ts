import type { V1Container, V1Pod } from "@kubernetes/client-node";
import { Refusal } from "../../shared/runtime/errors.ts";
import { ANNOTATION, CONTAINER } from "../../shared/pods/labels.ts";
import { merge } from "../../shared/runtime/merge.ts";
import type { Growth } from "./handover.ts";
import type { ContainerRequest, Prepared, WorkflowRequest } from "../../shared/protocol/pod-messages.ts";
import type { BerthFacts } from "./berth-facts.ts";
import { type Drafted, draftContainer } from "./container.ts";
import { assemble, type Manifests } from "./assemble.ts";
import { dnsThrough, forwarderOf, programsVolume, resolverOf } from "./network.ts";

export const workflowPodName = (berth: string): string => `${berth}-workflow`;
export const stepPodName = (berth: string, step: number): string => `${berth}-step-${step}`;
export const STEP_CONTAINER = "step";

export const SHARED_NETWORK =
  "A job's services share one network, so they must listen on different ports: change one's port through its env or command, or use a pool with mode: dind";

export interface WorkflowDraft extends Manifests {
  job: Drafted | undefined;
  services: Drafted[];
  prepared: Prepared;
}

function refuseClashes(services: Drafted[]): void {
  const owners = new Map<string, string>();
  for (const { ports, request } of services) {
    for (const port of new Set(ports.map(({ container, protocol }) => `${container}/${protocol}`))) {
      if (owners.has(port))
        throw new Refusal(`${owners.get(port)} and ${request.title} both listen on port ${port}. ${SHARED_NETWORK}`);
      owners.set(port, request.title);
    }
  }
}

/** Only CPU and memory can be resized, and only on containers that keep running. */
function growthOf(containers: V1Container[]): Growth {
  return Object.fromEntries(
    containers.map(({ name, resources }) => {
      const { cpu = "0", memory = "0" } = { ...resources?.limits, ...resources?.requests };
      return [name, { cpu: String(cpu), memory: String(memory) }];
    }),
  );
}

/** The pod of the job container and the services. Its shape comes from the pool; the job only fills it in. */
export function draftWorkflow(facts: BerthFacts, request: WorkflowRequest): WorkflowDraft {
  const { plan, id } = facts;
  const job = request.job && draftContainer(facts, CONTAINER.job, request.job, plan.job);
  const services = request.services.map((each, index) =>
    draftContainer(facts, `service-${index + 1}`, each, { imagePullPolicy: plan.job.imagePullPolicy }),
  );
  // The container that gets the workflow's requests.
  const holder = job ?? services[0];
  if (!holder) throw new Refusal("the job has neither a container nor a service");
  refuseClashes(services);
  const names = [...new Set([...request.serviceNames, ...services.flatMap(({ aliases }) => aliases)])];
  const ports = services.map((service) => service.ports);
  const forwarder = job && forwarderOf(facts, ports.flat());
  const resolver = request.resolveAnyName && resolverOf(facts, request.resolveAnyName);
  // Steps get the job container's variables from their scripts, which spares the usual job a Secret.
  const bareJob = job && { ...job, env: [], container: { ...job.container, startupProbe: undefined } };
  const { pod, secrets } = assemble(facts, {
    name: workflowPodName(id),
    role: "workflow",
    drafts: bareJob ? [bareJob, ...services] : services,
    others: {
      containers: forwarder ? [forwarder, ...plan.spec.containers] : plan.spec.containers,
      initContainers: resolver ? [resolver.container, ...(plan.spec.initContainers ?? [])] : plan.spec.initContainers,
    },
    hostAliases: [{ ip: "127.0.0.1", hostnames: [...names, ...(job?.aliases ?? [])] }],
  });
  const sidecars = plan.spec.initContainers?.filter(({ restartPolicy }) => restartPolicy === "Always") ?? [];
  const growth = growthOf([holder.container, ...plan.spec.containers, ...sidecars]);
  const annotations = { [ANNOTATION.grow]: JSON.stringify(growth), [ANNOTATION.services]: names.join(" ") };
  const volumes = forwarder || resolver ? [programsVolume(facts)] : undefined;
  return {
    pod: merge(pod, { metadata: { annotations }, spec: { volumes, ...resolver?.spec } }),
    secrets,
    job,
    services,
    prepared: {
      jobEnv: job?.env ?? [],
      memoryLimit: holder.container.resources?.limits?.memory ?? "",
      ports,
      notes: [...(job?.notes ?? []), ...services.flatMap(({ notes }) => notes)],
    },
  };
}

/** The pod of one container step. It lives in the berth's room, and finds the services by name. */
export function draftStep(
  facts: BerthFacts,
  step: number,
  request: ContainerRequest,
  workflow: V1Pod | undefined,
): Manifests {
  const { command: _, args: __, ...base } = facts.plan.job;
  const ip = workflow?.status?.podIP;
  const names = workflow?.metadata?.annotations?.[ANNOTATION.services];
  const { pod, secrets } = assemble(facts, {
    name: stepPodName(facts.id, step),
    role: "step",
    drafts: [draftContainer(facts, STEP_CONTAINER, request, base)],
    others: { containers: [] },
    hostAliases: ip && names ? [{ ip, hostnames: names.split(" ") }] : [],
  });
  return { pod: merge(pod, { spec: workflow && dnsThrough(workflow) }), secrets };
}
