import type { V1PodSpec, V1PodTemplateSpec } from "@kubernetes/client-node";
import { checkValues } from "../../shared/config/parse.ts";
import { OWNED_POD_FIELDS, podTemplate } from "../../shared/config/pod-template.ts";
import { isUnknownKey, withHint } from "../values/hints.ts";
import { isEmpty, isTree, type Path, removeAt, valueAt } from "../values/tree.ts";
import { moveCredentialsToSecret } from "./credentials.ts";
import type { Source } from "./source.ts";

export type Template = V1PodTemplateSpec & { spec: V1PodSpec };

/** A template is checked inside a minimal set of Berth's values. This is its path there. */
const AT = ["pools", "pool", "runner", "template"];

/** Removes and names the keys that ARC ignores or Berth owns. Returns whether the rest is a pod template. */
function prune(source: Source, path: Path, template: unknown): boolean {
  if (podTemplate.safeParse(template).success) return true;
  const github = { url: "https://github.com/acme", secretName: "secret" };
  const input = { github, pools: { pool: { runner: { template } } } };
  let isValid = true;
  for (const mistake of checkValues(input).mistakes ?? []) {
    const inner = mistake.path.slice(AT.length);
    const at = [...path, ...inner];
    const value = valueAt(template, inner);
    const message = withHint(mistake, input);
    const owned = inner.length === 2 && inner[0] === "spec" && valueAt(OWNED_POD_FIELDS, inner.slice(1));
    if (typeof owned === "string") source.note(at, `not carried over: ${owned}`);
    else if (isUnknownKey(mistake)) source.note(at, `left out, as ARC ignores it too: ${message}`);
    else {
      source.refuse(at, message);
      isValid = false;
    }
    if (inner.join() === "template") prune(source, at, value);
    removeAt(template, inner);
  }
  return isValid;
}

/** The pod template at `path` of the source, without literal credentials. Lists keep their order and length. */
export function readTemplate(source: Source, path: Path, given: unknown, envSecret: string): Template {
  const template = given ?? {};
  if (!prune(source, path, template) || !isTree(template)) return { spec: { containers: [] } };
  const { metadata, spec } = template as V1PodTemplateSpec;
  for (const list of ["containers", "initContainers"] as const) {
    for (const [index, container] of (spec?.[list] ?? []).entries()) {
      moveCredentialsToSecret(source, [...path, "spec", list, index], container, envSecret);
    }
  }
  return { metadata, spec: { ...spec, containers: spec?.containers ?? [] } };
}

/** Drops the lists and maps that the import has emptied, and containers that have only a name left. */
export function tidy({ metadata, spec }: Template): V1PodTemplateSpec | undefined {
  const filled = <T extends object>(object: T, ...keys: string[]) =>
    Object.fromEntries(
      Object.entries(object).filter(([key, value]) => !keys.includes(key) || !hasNoEntries(value)),
    ) as T;
  const containers = spec.containers
    .map((container) => filled(container, "env", "volumeMounts", "image", "resources"))
    .filter((container) => Object.keys(container).length > 1);
  const lean = filled({ ...spec, containers }, "containers", "initContainers", "volumes", "nodeSelector");
  const whole = filled({ metadata: isEmpty(metadata) ? undefined : metadata, spec: lean }, "metadata", "spec");
  return hasNoEntries(whole) ? undefined : whole;
}

const hasNoEntries = (value: unknown) =>
  value === undefined || (typeof value === "object" && Object.keys(value ?? {}).length === 0);
