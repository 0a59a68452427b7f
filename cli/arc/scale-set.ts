import { podTemplate } from "../../shared/config/pod-template.ts";
import { isEmpty, type Path, type Tree } from "../values/tree.ts";
import type { ConfigMaps } from "./config-maps.ts";
import { importConnection } from "./connection.ts";
import { importPods } from "./pods.ts";
import type { Source } from "./source.ts";

const NO_OBJECTS = "not carried over: a pool is no Kubernetes object; for its pods, use runner.template.metadata";

const NOT_CARRIED: Record<string, string> = {
  listenerTemplate: "not needed: there is no listener pod; the coordinator's own settings are under coordinator",
  listenerMetrics: "not carried over: Berth's metrics and their labels are fixed; see monitoring.podMonitor",
  controllerServiceAccount: "not needed: the chart makes Berth's accounts",
  "containerMode.kubernetesModeAdditionalRoleRules":
    "not carried over: jobs hold no cluster rights; to give some, name your own account in a template",
  nameOverride: "not needed: objects are named after the Helm release",
  namespaceOverride: "not carried over: all pools share one namespace, jobs.namespace",
  labels: NO_OBJECTS,
  annotations: NO_OBJECTS,
  resourceMeta: "not carried over: Berth makes none of these objects; for pods, use runner.template.metadata",
};

/** Where each key of a pool, and of `github`, comes from. */
const ORIGINS: Record<string, Path> = {
  "github.url": ["githubConfigUrl"],
  "github.secretName": ["githubConfigSecret"],
  labels: ["scaleSetLabels"],
  mode: ["containerMode", "type"],
  os: ["template", "spec", "nodeSelector"],
  arch: ["template", "spec", "nodeSelector"],
  runner: ["template"],
  workflow: ["template"],
  workspace: ["containerMode", "kubernetesModeWorkVolumeClaim"],
};

/** The path in ARC's values that a path in a pool was made from, as nearly as can be said. */
export function originOf(path: Path): Path {
  if (path.length === 0) return ["runnerScaleSetName"];
  return ORIGINS[path.slice(0, 2).join(".")] ?? ORIGINS[String(path[0])] ?? path;
}

function podKeyHint(key: string): string | undefined {
  const allows = (template: Tree) =>
    !podTemplate.safeParse(template).error?.issues.some(({ code }) => code === "unrecognized_keys");
  if (allows({ [key]: {} })) return "it belongs under template";
  if (allows({ spec: { containers: [{ [key]: {} }] } })) return "it belongs under template.spec.containers[]";
  return allows({ spec: { [key]: {} } }) ? "it belongs under template.spec" : undefined;
}

export interface ImportedPool {
  github: Tree;
  pool: Tree;
  /** Whether its pods need more than baseline Pod Security. */
  privileged: boolean;
}

/** Converts the values of one `gha-runner-scale-set` release. */
export function importScaleSet(source: Source, name: string, configMaps: ConfigMaps): ImportedPool {
  const own = source.take("runnerScaleSetName");
  if (own !== undefined && own !== name) {
    source.note(["runnerScaleSetName"], `the pool is named ${name}, as asked, so workflows need runs-on: ${name}`);
  }
  const stem = name.toLowerCase().replaceAll(/[^a-z0-9]+/g, "-");
  const { github, overrides } = importConnection(source, `${stem}-github`);
  const { kind, pods, privileged } = importPods(source, configMaps, `${stem}-env`);
  const labels = source.take("scaleSetLabels");
  const pool = {
    ...kind,
    labels: isEmpty(labels) ? undefined : labels,
    ...overrides,
    minRunners: source.take("minRunners"),
    maxRunners: source.take("maxRunners"),
    ...pods,
  };
  for (const [path, reason] of Object.entries(NOT_CARRIED)) source.leave(path.split("."), reason);
  source.finish(podKeyHint);
  return { github, pool, privileged };
}
