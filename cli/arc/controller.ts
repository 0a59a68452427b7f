import { isEmpty, type Tree } from "../values/tree.ts";
import type { Source } from "./source.ts";

/** Berth's key under `coordinator`, by ARC's. */
const TO_COORDINATOR: Record<string, string> = {
  replicaCount: "replicas",
  podAnnotations: "podAnnotations",
  podLabels: "podLabels",
  nodeSelector: "nodeSelector",
  tolerations: "tolerations",
  affinity: "affinity",
  priorityClassName: "priorityClassName",
};

const NAMED = "not needed: objects are named after the Helm release, in its namespace";
const RESTRICTED = "not needed: the coordinator always runs under restricted Pod Security";
const NO_MOUNTS = "not carried over: the coordinator mounts nothing; for a private CA, use githubServerTLS";
const PACED = "not needed: Berth paces its own calls; jobs.startsPerNode sets how fast pods start";
const OWN_IMAGE = "not carried over: Berth has its own images, coordinator.image and agent.image";

const NOT_CARRIED: Record<string, string> = {
  labels: "not carried over: only pods take labels, from coordinator.podLabels and agent.podLabels",
  "image.repository": OWN_IMAGE,
  "image.tag": OWN_IMAGE,
  nameOverride: NAMED,
  fullnameOverride: NAMED,
  namespaceOverride: NAMED,
  env: "not carried over: the coordinator is set up by values alone; for a proxy, use proxy",
  serviceAccount: "not needed: the chart makes Berth's accounts",
  podSecurityContext: RESTRICTED,
  securityContext: RESTRICTED,
  resources: "not carried over: they were sized for ARC's controller; see coordinator.resources",
  topologySpreadConstraints: "not needed: the coordinator's replicas spread over nodes",
  volumes: NO_MOUNTS,
  volumeMounts: NO_MOUNTS,
  metrics: "not needed: metrics are always served, on port 8080; see monitoring.podMonitor",
  pprof: "not carried over: there is no profiling endpoint",
  "flags.logFormat": "not carried over: logs are always JSON",
  "flags.watchSingleNamespace": "not needed: jobs run in one namespace, jobs.namespace",
  "flags.runnerMaxConcurrentReconciles": PACED,
  "flags.rateLimiter": PACED,
  "flags.k8sClientRateLimiterQPS": PACED,
  "flags.k8sClientRateLimiterBurst": PACED,
  "flags.excludeLabelPropagationPrefixes": "not needed: Berth copies no labels to pods",
  "flags.healthProbeBindAddress": "not needed: probes are always served, on port 8080",
  "flags.updateStrategy": "not needed: an upgrade replaces idle runners and lets busy ones finish",
};

/** The top-level keys of `gha-runner-scale-set-controller`. */
export const CONTROLLER_KEYS = new Set([
  "imagePullSecrets",
  ...Object.keys({ ...TO_COORDINATOR, ...NOT_CARRIED }).map((path) => path.split(".")[0]),
]);

/** Converts the values of the controller's chart into top-level values. */
export function importController(source: Source): Tree {
  const take = (...path: string[]) => {
    const value = source.take(...path);
    return isEmpty(value) ? undefined : value;
  };
  const coordinator = Object.fromEntries(Object.entries(TO_COORDINATOR).map(([from, to]) => [to, take(from)]));
  const values = {
    coordinator: isEmpty(coordinator) ? undefined : coordinator,
    imagePullPolicy: take("image", "pullPolicy"),
    imagePullSecrets: take("imagePullSecrets"),
    logLevel: take("flags", "logLevel"),
  };
  if (values.imagePullSecrets)
    source.note(["imagePullSecrets"], "copy these Secrets to the namespace of Berth's release");
  for (const [path, reason] of Object.entries(NOT_CARRIED)) source.leave(path.split("."), reason);
  source.finish();
  return values;
}
