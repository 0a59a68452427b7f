import { posix } from "node:path";
import type { V1Container, V1Pod } from "@kubernetes/client-node";
import { Refusal } from "../../shared/runtime/errors.ts";
import { ANNOTATION, CONTAINER } from "../../shared/pods/labels.ts";
import { merge } from "../../shared/runtime/merge.ts";
import { FILE, FIND_NODE, literal, programsOf } from "../../shared/protocol/supervision.ts";
import type { Growth } from "./handover.ts";
import type { ContainerRequest, Prepared, WorkflowRequest } from "../../shared/protocol/pod-messages.ts";
import type { BerthFacts } from "./berth-facts.ts";
import { type Drafted, draftContainer } from "./container.ts";
import { assemble, type Manifests } from "./assemble.ts";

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

/** Lets the job container reach a service on a mapped port that differs from the one it listens on. */
function forwarder({ runner, work, nodeMemory, plan }: BerthFacts, services: Drafted[]): V1Pod | undefined {
  const all = services.flatMap(({ ports }) => ports);
  const mappings = all.filter(
    ({ host, protocol }) => host && !all.some((other) => other.container === host && other.protocol === protocol),
  );
  if (mappings.length === 0) return undefined;
  const { image, imagePullPolicy, securityContext } =
    runner.spec?.containers.find(({ name }) => name === CONTAINER.runner) ?? {};
  const programs = programsOf(runner);
  const start = `${FIND_NODE}; exec "$node" "$@"`;
  const container: V1Container = {
    name: "ports",
    image,
    imagePullPolicy,
    securityContext,
    command: ["/bin/sh", "-c", start, posix.dirname(work), `/berth/${FILE.forwarder}`, JSON.stringify(mappings)].map(
      literal,
    ),
    resources: { limits: { memory: nodeMemory, ...plan.job.resources?.limits } },
    volumeMounts: [{ name: "berth", mountPath: "/berth", readOnly: true }],
  };
  return { spec: { containers: [container], volumes: [{ name: "berth", configMap: { name: programs } }] } };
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
  const holder = job ?? services[0];
  if (!holder) throw new Refusal("the job has neither a container nor a service");
  refuseClashes(services);
  const names = [...new Set([...request.serviceNames, ...services.flatMap(({ aliases }) => aliases)])];
  const ports = job && forwarder(facts, services)?.spec;
  // Steps get the job container's variables from their scripts, which spares the usual job a Secret.
  const bareJob = job && { ...job, env: [], container: { ...job.container, startupProbe: undefined } };
  const { pod, secrets } = assemble(facts, {
    name: workflowPodName(id),
    role: "workflow",
    drafts: bareJob ? [bareJob, ...services] : services,
    others: {
      containers: [...(ports?.containers ?? []), ...plan.spec.containers],
      initContainers: plan.spec.initContainers,
    },
    hostAliases: [{ ip: "127.0.0.1", hostnames: [...names, ...(job?.aliases ?? [])] }],
  });
  const sidecars = plan.spec.initContainers?.filter(({ restartPolicy }) => restartPolicy === "Always") ?? [];
  const growth = growthOf([holder.container, ...plan.spec.containers, ...sidecars]);
  const annotations = { [ANNOTATION.grow]: JSON.stringify(growth), [ANNOTATION.services]: names.join(" ") };
  return {
    pod: merge(pod, { metadata: { annotations }, spec: { volumes: ports?.volumes } }),
    secrets,
    job,
    services,
    prepared: {
      jobEnv: job?.env ?? [],
      memoryLimit: holder.container.resources?.limits?.memory ?? "",
      ports: services.map((service) => service.ports),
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
  const [ip, names] = [workflow?.status?.podIP, workflow?.metadata?.annotations?.[ANNOTATION.services]];
  return assemble(facts, {
    name: stepPodName(facts.id, step),
    role: "step",
    drafts: [draftContainer(facts, STEP_CONTAINER, request, base)],
    others: { containers: [] },
    hostAliases: ip && names ? [{ ip, hostnames: names.split(" ") }] : [],
  });
}
