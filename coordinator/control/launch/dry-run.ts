import type { V1Pod, V1Service, V1StorageClass } from "@kubernetes/client-node";
import type { Pool, Values } from "../../../shared/config/schema.ts";
import { containersOf } from "../../../shared/pods/containers.ts";
import { Refusal } from "../../../shared/runtime/errors.ts";
import { shortHash } from "../../../shared/runtime/hash.ts";
import { hasStatus } from "../../../shared/kube/client.ts";
import { paths } from "../../../shared/kube/paths.ts";
import { ANNOTATION } from "../../../shared/pods/labels.ts";
import { merge } from "../../../shared/runtime/merge.ts";
import { podRoom, type Room } from "../../../shared/pods/room.ts";
import { planOf, WORK_VOLUME, withoutRequests } from "../../../shared/pods/workflow-plan.ts";
import type { Constraints } from "../../decide/match.ts";
import { hasClaim, runnerPod } from "../../../shared/runner-pod/runner-pod.ts";
import { scoutPod } from "../../decide/scout-pod.ts";
import type { Term } from "../../term.ts";

/** A pool's pods as the API server would admit them. */
export interface Shape {
  revision: string;
  programs: string;
  runner: V1Pod;
  scout: V1Pod;
  room: Room;
  constraints: Constraints;
  /** What a person should know, though jobs will run. */
  notes: string[];
}

const DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class";

async function checkStorage({ kube }: Term, pool: Pool): Promise<string[]> {
  if (!hasClaim(pool)) return [];
  const classes = await kube.list<V1StorageClass>(paths.storageClasses);
  const wanted = pool.workspace?.storageClassName;
  const found = classes.find(({ metadata }) =>
    wanted ? metadata?.name === wanted : metadata?.annotations?.[DEFAULT_CLASS] === "true",
  );
  if (!found) {
    const others = classes.map(({ metadata }) => metadata?.name).join(", ") || "none";
    throw new Refusal(
      `the workspace needs a storage class, and there is no ${wanted ? `class ${wanted}` : "default class"}: set workspace.storageClassName (the cluster has ${others}), or workspace.type: node`,
    );
  }
  if (found.volumeBindingMode === "WaitForFirstConsumer") return [];
  return [
    `the storage class ${found.metadata?.name} binds at once, so a volume may be out of its node's reach: use a WaitForFirstConsumer class`,
  ];
}

async function checkResize({ kube }: Term): Promise<string[]> {
  const { resources } = await kube.get<{ resources: { name: string }[] }>("/api/v1");
  return resources.some(({ name }) => name === "pods/resize")
    ? []
    : [
        "this cluster cannot resize pods (Kubernetes 1.33 can), so jobs fit but their containers get the least CPU weight",
      ];
}

function injections(sent: V1Pod, admitted: V1Pod, what: string): string[] {
  return containersOf(admitted.spec).flatMap(({ name, resources }) => {
    const ours = containersOf(sent.spec).find((container) => container.name === name);
    if (!ours) return [`the cluster adds a container ${name} to the ${what} pod`];
    const added = Object.entries(resources?.limits ?? {}).filter(([resource]) => !ours.resources?.limits?.[resource]);
    return added.map(
      ([resource, limit]) => `the cluster limits ${resource} of the ${what} pod's container ${name} to ${limit}`,
    );
  });
}

async function dryRun({ kube, release }: Term, pod: V1Pod, what: string): Promise<V1Pod> {
  const named = merge(pod, { metadata: { generateName: "preflight-" } });
  try {
    return await kube.create(paths.pods(release.jobNamespace), named, { dryRun: "All", fieldValidation: "Strict" });
  } catch (error) {
    if (!hasStatus(error, 400, 403, 422)) throw error;
    // A full quota says nothing about the pod, and it empties as jobs end.
    if (error.message.includes("exceeded quota")) return pod;
    const hint = error.message.includes("PodSecurity")
      ? "; set jobs.podSecurity: privileged if the pool needs that"
      : "";
    throw new Refusal(`the cluster refuses the ${what} pod: ${error.message.replace(/ "preflight-\w*"/, "")}${hint}`);
  }
}

async function checkWorkflow(term: Term, runner: V1Pod): Promise<string[]> {
  const plan = planOf(runner);
  if (!plan) return [];
  const { labels, annotations, spec, job } = plan;
  const containers = [{ ...job, image: "job" }, ...spec.containers].map(withoutRequests);
  const initContainers = spec.initContainers?.map(withoutRequests);
  const volumes = [{ name: WORK_VOLUME, emptyDir: {} }, ...(spec.volumes ?? [])];
  const sample = { metadata: { labels, annotations }, spec: { ...spec, containers, initContainers, volumes } };
  return [...injections(sample, await dryRun(term, sample, "workflow"), "workflow"), ...(await checkResize(term))];
}

/** Builds a pool's pods and tries them on the API server. Throws a `Refusal` if they cannot run. */
export async function preflight(term: Term, pool: Pool, set: string, values: Values, programs: string): Promise<Shape> {
  const service = await term.kube.get<V1Service>(paths.services(term.release.namespace, term.names.agentService));
  const setting = { names: term.names, set, agentIp: service.spec?.clusterIP ?? "" };
  const built = runnerPod(pool, setting, programs);
  const storageNotes = await checkStorage(term, pool);
  const admitted = await dryRun(term, built, "runner");
  const workflowNotes = await checkWorkflow(term, built);
  const stamp = (pod: V1Pod) =>
    merge(pod, {
      metadata: { annotations: { [ANNOTATION.revision]: shortHash(pod) }, ownerReferences: term.owners.jobs },
    });
  const { nodeSelector, affinity, tolerations } = admitted.spec ?? {};
  return {
    revision: shortHash(built),
    programs,
    runner: stamp(built),
    scout: stamp(scoutPod(pool, setting, values, admitted)),
    room: podRoom(admitted),
    constraints: {
      nodeSelector,
      tolerations,
      terms: affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms,
    },
    notes: [...storageNotes, ...injections(built, admitted, "runner"), ...workflowNotes],
  };
}
