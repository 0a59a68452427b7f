import { posix } from "node:path";
import type { V1Container, V1PodSpec, V1ResourceRequirements } from "@kubernetes/client-node";
import { containersOf } from "../../shared/pods/containers.ts";
import { CONTAINER } from "../../shared/pods/labels.ts";
import { merge } from "../../shared/runtime/merge.ts";
import { type Path, withoutNulls } from "../values/tree.ts";
import type { ConfigMaps } from "./config-maps.ts";
import type { Source } from "./source.ts";
import { readTemplate, type Template } from "./template.ts";

export interface Workflow {
  resources?: V1ResourceRequirements;
  template: Template;
}

/** Finds the ConfigMap key that the runner sees as `file`, and removes its mount unless something else uses that. */
function unmount(spec: V1PodSpec, runner: V1Container, file: string): { name: string; key: string } | undefined {
  const within = (folder: string) => posix.relative(folder, file);
  const mount = runner.volumeMounts
    ?.filter(({ mountPath }) => !within(mountPath).startsWith(".."))
    .toSorted((a, b) => b.mountPath.length - a.mountPath.length)[0];
  const volume = spec.volumes?.find(({ name }) => name === mount?.name);
  if (!mount || !volume?.configMap?.name) return undefined;
  const { name, items = [] } = volume.configMap;
  const inside = posix.join(mount.subPath ?? "", within(mount.mountPath));
  const others = JSON.stringify([runner.env, runner.command, runner.args]);
  if (!others.includes(mount.mountPath)) runner.volumeMounts = runner.volumeMounts?.filter((each) => each !== mount);
  const mounts = containersOf(spec).flatMap(({ volumeMounts }) => volumeMounts ?? []);
  if (!mounts.some((each) => each.name === volume.name)) spec.volumes = spec.volumes?.filter((each) => each !== volume);
  return { name, key: items.find(({ path }) => posix.normalize(path) === inside)?.key ?? inside };
}

function jobResources(source: Source, path: Path, resources: V1ResourceRequirements | undefined) {
  for (const kind of ["requests", "limits"] as const) {
    for (const name of Object.keys(resources?.[kind] ?? {})) {
      if (!name.includes("/") && !name.startsWith("hugepages-")) continue;
      delete resources?.[kind]?.[name];
      const reason = "not carried over: it cannot be handed to a workflow pod; use a plain or dind pool for these jobs";
      source.note([...path, "resources", kind, name], reason);
    }
  }
  return resources;
}

function convert(source: Source, { metadata, spec }: Template, runnerSpec: V1PodSpec): Workflow {
  let resources: V1ResourceRequirements | undefined;
  const containers = spec.containers.flatMap((container, index) => {
    const path = ["spec", "containers", index];
    if (!container.name.startsWith("$")) return [container];
    if (container.name !== "$job") {
      source.note(path, `${container.name} is not carried over: a service is shaped by the workflow's own options`);
      return [];
    }
    const { image, resources: own, ...job } = container;
    if (image) source.note([...path, "image"], "left out, as ARC ignores it too: the workflow names the image");
    resources = jobResources(source, path, own);
    return [{ ...job, name: CONTAINER.job }];
  });
  const { nodeSelector, affinity, topologySpreadConstraints, ...rest } = spec;
  for (const [key, value] of Object.entries({ nodeSelector, affinity, topologySpreadConstraints })) {
    if (!value) continue;
    Object.assign(runnerSpec, merge(runnerSpec, { [key]: value }));
    source.note(["spec", key], "moved to runner.template, over any of its own: both pods run on one node");
  }
  // ARC's pods had the account's token mounted, and Berth mounts it only if the template asks.
  if (rest.serviceAccountName) rest.automountServiceAccountToken ??= true;
  return { resources, template: { metadata, spec: { ...rest, containers } } };
}

export interface HookTemplateUse {
  /** The variable that names the template, and its value. */
  path: Path;
  file: string;
  spec: V1PodSpec;
  runner: V1Container;
  envSecret: string;
}

/** The workflow pod that a hook template describes. Its placement moves to the runner's `spec`. */
export function importHookTemplate(source: Source, configMaps: ConfigMaps, use: HookTemplateUse): Workflow | undefined {
  const { path, file, spec, runner, envSecret } = use;
  const stored = unmount(spec, runner, file);
  if (!stored) {
    source.note(
      path,
      `not carried over: ${file} comes from no ConfigMap volume; write its content as workflow.template`,
    );
    return undefined;
  }
  const hook = configMaps.open(stored.name, stored.key);
  if (!hook) {
    source.refuse(
      path,
      `the hook template is the key ${stored.key} of the ConfigMap ${stored.name}: give that as a file too (kubectl get configmap ${stored.name} -o yaml)`,
    );
    return undefined;
  }
  const { apiVersion: _version, kind: _kind, ...data } = withoutNulls(hook.data);
  return convert(hook.source, readTemplate(hook.source, [], data, envSecret), spec);
}
