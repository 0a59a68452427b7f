import type { V1Affinity, V1LocalObjectReference, V1Toleration } from "@kubernetes/client-node";
import * as z from "zod";
import { kubeType, podTemplate, quantity } from "./pod-template.ts";

export const OFFICIAL_RUNNER_IMAGE = "ghcr.io/actions/actions-runner:latest";
/** GitHub's limit on the runners of one group. */
const MOST_RUNNERS = 10_000;
const MOST_POOLS = 500;

const text = z.string().min(1);
const objectName = z
  .string()
  .regex(/^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/, "must be the name of a Kubernetes object");
const httpUrl = z.string().regex(/^https?:\/\/[^/\s@]+(\/\S*)?$/, "must be an http(s) URL with no credentials in it");
const absolutePath = z.string().regex(/^\//, "must be an absolute path");
const count = z.int().min(0).max(MOST_RUNNERS);
const stringMap = z.record(z.string(), z.string());

const resources = z
  .strictObject({
    requests: z.record(z.string(), quantity).optional(),
    limits: z.record(z.string(), quantity).optional(),
  })
  .meta({ id: "Resources" });

const github = z.strictObject({
  url: z
    .string()
    .regex(
      /^https?:\/\/[^/\s@]+\/+[^/\s?#]+(\/[^/\s?#]+)?\/*$/,
      "must be the URL of a repository, organization or enterprise, such as https://github.com/acme",
    )
    .describe("The repository, organization or enterprise, on github.com, ghe.com or GHES."),
  secretName: objectName.describe(
    "A Secret in the release's namespace with `github_token`, or with `github_app_id`, `github_app_installation_id` and `github_app_private_key`.",
  ),
  registrationsPer5Minutes: z
    .int()
    .min(1)
    .optional()
    .describe("GitHub's limit on runner registrations for this URL, 1500 unless its support raised it."),
});

const proxyServer = z.strictObject({
  url: httpUrl.describe("The proxy."),
  credentialSecretRef: objectName.optional().describe("A Secret with `username` and `password`."),
});

/** The settings that stand at the top for all pools, and that a pool may override. */
const connection = {
  runnerGroup: text.optional().describe("The runner group; GitHub's default group if not set."),
  proxy: z
    .strictObject({
      http: proxyServer.optional(),
      https: proxyServer.optional(),
      noProxy: z.array(text).optional().describe("Hosts and domains to reach directly."),
    })
    .optional()
    .describe("The way to GitHub, for the coordinator and for runners."),
  githubServerTLS: z
    .strictObject({
      certificateFrom: z.strictObject({
        configMapKeyRef: z.strictObject({
          name: objectName.describe("A ConfigMap in the release's namespace."),
          key: text.describe("Its key that holds PEM certificates."),
        }),
      }),
      runnerMountPath: absolutePath
        .optional()
        .describe(
          "Also mounts the certificates in this folder and has the runner refresh the image's store, through sudo.",
        ),
    })
    .optional()
    .describe("A private CA that the coordinator and runners trust besides the public ones."),
};

const warmth = {
  minRunners: count.describe("Idle runners to keep."),
  spareRoom: count.describe("Berths of room to hold with scouts, which keeps nodes warm without runners."),
};

const schedule = z.strictObject({
  cron: text.describe("The minutes in which this applies: `* 8-17 * * 1-5` is weekdays from 08:00 to 17:59."),
  timeZone: text.describe("An IANA time zone, such as `Europe/Berlin`."),
  minRunners: warmth.minRunners.optional(),
  spareRoom: warmth.spareRoom.optional(),
});

const pool = z.strictObject({
  mode: z
    .enum(["plain", "dind", "kubernetes"])
    .default("plain")
    .describe("How `container:`, `services:` and container actions run: not at all, in Docker, or as pods."),
  os: z.enum(["linux", "windows"]).default("linux").describe("Windows pools are `plain` only."),
  arch: z.enum(["amd64", "arm64", "arm"]).optional().describe("Any architecture if not set."),
  labels: z.array(text.max(255)).max(100).default([]).describe("`runs-on` labels besides the pool's name."),
  github: github.partial().optional().describe("Overrides keys of the top-level `github`."),
  ...connection,
  minRunners: warmth.minRunners.default(0),
  maxRunners: count.default(MOST_RUNNERS).describe("The most berths at once. 0 pauses the pool."),
  spareRoom: warmth.spareRoom.default(0),
  schedules: z.array(schedule).max(50).default([]).describe("Warm capacity by the clock. The first that matches wins."),
  intake: z
    .enum(["elastic", "fit"])
    .default("elastic")
    .describe("Take up to `maxRunners` jobs and ask autoscalers for nodes, or take only the jobs that fit now."),
  weight: z.number().positive().max(1000).default(1).describe("The pool's share of the cluster when room is short."),
  reruns: z
    .int()
    .min(0)
    .max(10)
    .default(0)
    .describe("How often to re-run a job that was lost to infrastructure. Needs the permission Actions: write."),
  adopt: z
    .boolean()
    .default(false)
    .describe("Serve a scale set of this name that something else was serving, once its session has ended."),
  runner: z
    .strictObject({
      image: text.optional().describe(`On Linux, \`${OFFICIAL_RUNNER_IMAGE}\` if not set.`),
      home: text.optional().describe("The runner's folder in the image: `/home/runner`, or `C:\\actions-runner`."),
      resources: resources
        .optional()
        .describe("Requests default to the limits, else to 500m CPU and 1Gi (100m and 256Mi in `kubernetes` mode)."),
      template: podTemplate.optional().describe("A pod template, merged by name. The runner's container is `runner`."),
    })
    .prefault({}),
  workflow: z
    .strictObject({
      resources: resources.optional().describe("Requests default to the limits, else to 500m CPU and 1Gi."),
      template: podTemplate.optional().describe("A pod template, merged by name. The job's container is `job`."),
      allowPrivileged: z.boolean().optional().describe("Let jobs use `--privileged` and `--security-opt`."),
      allowCapabilities: z.array(text).optional().describe("Capabilities that jobs may add with `--cap-add`."),
      allowHostPaths: z.array(absolutePath).optional().describe("Folders of the node that jobs may mount."),
    })
    .optional()
    .describe("The workflow pod of `kubernetes` mode."),
  workspace: z
    .strictObject({
      type: z
        .enum(["claim", "node"])
        .optional()
        .describe("A ReadWriteOnce claim, or a directory on the node. A claim in `kubernetes` mode if not set."),
      storageClassName: objectName.optional().describe("The cluster's default class if not set."),
      size: quantity.optional().describe("10Gi for a claim and unlimited for a directory if not set."),
      kubeletRoot: absolutePath.optional().describe("For `type: node`: `/var/lib/kubelet` if not set."),
    })
    .optional()
    .describe("The volume at the runner's `_work`."),
  dind: z
    .strictObject({
      image: text.optional().describe("`docker:dind` if not set."),
      args: z.array(text).optional().describe("More arguments for dockerd."),
      mtu: z.int().min(576).max(65_535).optional().describe("For Docker's networks; the pod's own MTU if not set."),
      registryMirror: httpUrl.optional().describe("A mirror of Docker Hub."),
      resources: resources.optional().describe("Requests default to the limits, else to 500m CPU and 1Gi."),
    })
    .optional()
    .describe("The Docker daemon of `dind` mode."),
});

const poolName = z
  .string()
  .regex(
    /^[A-Za-z0-9]([A-Za-z0-9._-]{0,43}[A-Za-z0-9])?$/,
    "must be at most 45 letters, digits, dots, dashes and underscores",
  );

const program = (name: string) => ({
  image: text.optional().describe(`\`berth-${name}\` at the chart's version if not set.`),
  resources: resources.optional(),
  priorityClassName: objectName.optional().describe("It must be able to preempt scouts, as pods without a class can."),
  podLabels: stringMap.optional(),
  podAnnotations: stringMap.optional(),
});

export const valuesSchema = z.strictObject({
  github,
  ...connection,
  pools: z
    .record(poolName, pool)
    .refine((pools) => Object.keys(pools).length <= MOST_POOLS, `there can be at most ${MOST_POOLS} pools`)
    .describe("Each pool is one runner scale set. Its name is its `runs-on` label."),
  jobs: z
    .strictObject({
      namespace: objectName.optional().describe("Where job pods run: `<release>-jobs` if not set."),
      createNamespace: z.boolean().default(true).describe("Whether the chart owns that namespace."),
      podSecurity: z
        .enum(["baseline", "privileged"])
        .optional()
        .describe("The level to enforce there. If not set: `baseline`, unless a pool's values need more."),
      priority: z
        .int()
        .min(1)
        .max(1e9)
        .default(1_000_000)
        .describe("Above every pod that could preempt a job. Fixed at install."),
      startsPerNode: z.int().min(1).default(16).describe("How many runner pods may be starting on one node."),
      idleSeconds: z.int().min(0).default(10).describe("How long an idle runner that nothing needs is kept."),
    })
    .prefault({}),
  scouts: z
    .strictObject({
      image: text.default("registry.k8s.io/pause:3.10").describe("An image that only sleeps."),
      windowsImage: text.optional().describe("The same image if not set."),
    })
    .prefault({}),
  coordinator: z
    .strictObject({
      ...program("coordinator"),
      replicas: z.int().min(1).default(2).describe("One leads; the others stand by."),
      nodeSelector: stringMap.optional().describe("Linux is always added."),
      tolerations: kubeType<V1Toleration[]>("[]Toleration").optional(),
      affinity: kubeType<V1Affinity>("Affinity").optional(),
    })
    .prefault({}),
  agent: z
    .strictObject({
      ...program("agent"),
      windowsImage: text.optional().describe("`berth-agent` at the chart's version, with `-windows`, if not set."),
    })
    .prefault({}),
  imagePullPolicy: z
    .enum(["Always", "IfNotPresent", "Never"])
    .default("IfNotPresent")
    .describe("For Berth's own images."),
  imagePullSecrets: kubeType<V1LocalObjectReference[]>("[]LocalObjectReference").optional().describe("Likewise."),
  logLevel: z.enum(["debug", "info", "warn", "error"]).default("info").describe("For the coordinator and agents."),
  networkPolicy: z.boolean().default(true).describe("Whether to install the NetworkPolicies."),
  monitoring: z
    .strictObject({
      podMonitor: z.boolean().default(false).describe("A PodMonitor for the Prometheus Operator."),
      alerts: z.boolean().default(false).describe("A PrometheusRule with Berth's alerts."),
      dashboard: z.boolean().default(false).describe("A ConfigMap for Grafana's dashboard sidecar."),
      labels: stringMap.optional().describe("Labels for these objects."),
    })
    .prefault({}),
  uninstall: z
    .strictObject({
      waitSeconds: z
        .int()
        .min(0)
        .default(210)
        .describe("How long `helm uninstall` waits for running jobs. Give it a `--timeout` at least 90 s longer."),
    })
    .prefault({}),
  global: z.record(z.string(), z.unknown()).optional().describe("Helm adds this to subcharts; Berth ignores it."),
});

export type Values = z.output<typeof valuesSchema>;
export type Resources = z.output<typeof resources>;
export type PoolValues = z.output<typeof pool>;

/** A pool with the top-level settings folded in. */
export type Pool = Omit<PoolValues, "github"> & { name: string; github: Values["github"] };

export function poolsOf(values: Values): Pool[] {
  const { runnerGroup, proxy, githubServerTLS } = values;
  return Object.entries(values.pools).map(([name, own]) => ({
    runnerGroup,
    proxy,
    githubServerTLS,
    ...own,
    name,
    github: { ...values.github, ...own.github },
  }));
}
