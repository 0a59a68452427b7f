import type { V1Pod, V1Service, V1StorageClass } from "@kubernetes/client-node";
import { namesOf, type Release } from "../../../shared/config/release.ts";
import type { Pool, Values } from "../../../shared/config/schema.ts";
import { hasStatus, type Kube } from "../../../shared/kube/client.ts";
import { paths } from "../../../shared/kube/paths.ts";
import { containersOf } from "../../../shared/pods/containers.ts";
import { ANNOTATION } from "../../../shared/pods/labels.ts";
import { podRoom } from "../../../shared/pods/room.ts";
import { planOf, WORK_VOLUME, withoutRequests } from "../../../shared/pods/workflow-plan.ts";
import { hasClaim, runnerPod } from "../../../shared/runner-pod/runner-pod.ts";
import { Refusal } from "../../../shared/runtime/errors.ts";
import { shortHash } from "../../../shared/runtime/hash.ts";
import { merge } from "../../../shared/runtime/merge.ts";
import { scoutPod } from "../../decide/scout-pod.ts";
import { poolKeyOf } from "../../model/pool/pool.ts";
import type { Shape } from "../../model/shape.ts";

export interface DryRunParts {
  kube: Pick<Kube, "get" | "list" | "create">;
  release: Release;
}

const DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class";

// Each check returns notes for the pool's owner, and throws a `Refusal` if the pool cannot run.

async function checkStorage({ kube }: DryRunParts, pool: Pool): Promise<string[]> {
  if (!hasClaim(pool)) return [];
  const classes = await kube.list<V1StorageClass>(paths.storageClasses);
  const wanted = pool.workspace?.storageClassName;
  const found = classes.find(({ metadata }) =>
    wanted ? metadata?.name === wanted : metadata?.annotations?.[DEFAULT_CLASS] === "true",
  );
  if (!found) {
    const missing = wanted ? `class ${wanted}` : "default class";
    const others = classes.map(({ metadata }) => metadata?.name).join(", ") || "none";
    throw new Refusal(
      `the workspace needs a storage class, and there is no ${missing}: set workspace.storageClassName (the cluster has ${others}), or workspace.type: node`,
    );
  }
  if (found.volumeBindingMode === "WaitForFirstConsumer") return [];
  return [
    `the storage class ${found.metadata?.name} binds at once, so a volume may be out of its node's reach: use a WaitForFirstConsumer class`,
  ];
}

async function checkResize({ kube }: DryRunParts): Promise<string[]> {
  const { resources } = await kube.get<{ resources: { name: string }[] }>("/api/v1");
  if (resources.some(({ name }) => name === "pods/resize")) return [];
  return [
    "this cluster cannot resize pods (Kubernetes 1.33 can), so jobs fit but their containers get the least CPU weight",
  ];
}

async function checkWorkflowPod(parts: DryRunParts, runner: V1Pod): Promise<string[]> {
  const plan = planOf(runner);
  if (!plan) return [];
  const { labels, annotations, spec, job } = plan;
  const containers = [{ ...job, image: "job" }, ...spec.containers].map(withoutRequests);
  const initContainers = spec.initContainers?.map(withoutRequests);
  const volumes = [{ name: WORK_VOLUME, emptyDir: {} }, ...(spec.volumes ?? [])];
  const sample = { metadata: { labels, annotations }, spec: { ...spec, containers, initContainers, volumes } };
  const admitted = await dryRun(parts, sample, "workflow");
  const resizeNotes = await checkResize(parts);
  return [...additions(sample, admitted, "workflow"), ...resizeNotes];
}

/** Names the containers and limits that admission has added to a pod. */
function additions(sent: V1Pod, admitted: V1Pod, role: string): string[] {
  return containersOf(admitted.spec).flatMap(({ name, resources }) => {
    const ours = containersOf(sent.spec).find((container) => container.name === name);
    if (!ours) return [`the cluster adds a container ${name} to the ${role} pod`];
    const added = Object.entries(resources?.limits ?? {}).filter(([resource]) => !ours.resources?.limits?.[resource]);
    return added.map(
      ([resource, limit]) => `the cluster limits ${resource} of the ${role} pod's container ${name} to ${limit}`,
    );
  });
}

/** Returns the pod as the API server would admit it. */
async function dryRun({ kube, release }: DryRunParts, pod: V1Pod, role: string): Promise<V1Pod> {
  const named = merge(pod, { metadata: { generateName: "preflight-" } });
  try {
    return await kube.create(paths.pods(release.jobNamespace), named, { dryRun: "All", fieldValidation: "Strict" });
  } catch (error) {
    if (!hasStatus(error, 400, 403, 422)) throw error;
    // A full quota says nothing about the pod, and it empties as jobs end.
    if (error.message.includes("exceeded quota")) return pod;
    const cause = error.message.replace(/ "preflight-\w*"/, "");
    const hint = cause.includes("PodSecurity") ? "; set jobs.podSecurity: privileged if the pool needs that" : "";
    throw new Refusal(`the cluster refuses the ${role} pod: ${cause}${hint}`);
  }
}

function withRevision(pod: V1Pod): V1Pod {
  return merge(pod, { metadata: { annotations: { [ANNOTATION.revision]: shortHash(pod) } } });
}

/** Builds a pool's pods and tries them on the API server. Throws a `Refusal` if they cannot run. */
export async function tryShape(parts: DryRunParts, pool: Pool, values: Values, programs: string): Promise<Shape> {
  const { kube, release } = parts;
  const names = namesOf(release);
  const service = await kube.get<V1Service>(paths.services(release.namespace, names.agentService));
  const setting = { names, poolKey: poolKeyOf(pool), agentIp: service.spec?.clusterIP ?? "" };
  const runner = runnerPod(pool, setting, programs);
  const storageNotes = await checkStorage(parts, pool);
  const admitted = await dryRun(parts, runner, "runner");
  const workflowNotes = await checkWorkflowPod(parts, runner);
  const { nodeSelector, affinity, tolerations } = admitted.spec ?? {};
  const terms = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  return {
    revision: shortHash(runner),
    namespace: release.jobNamespace,
    programs,
    runner: withRevision(runner),
    scout: withRevision(scoutPod(pool, setting, values, admitted)),
    room: podRoom(admitted),
    constraints: { nodeSelector, tolerations, terms },
    notes: [...storageNotes, ...additions(runner, admitted, "runner"), ...workflowNotes],
  };
}
