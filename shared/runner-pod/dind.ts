import type { V1Container, V1Pod } from "@kubernetes/client-node";
import type { Pool } from "../config/schema.ts";
import { CONTAINER } from "../pods/labels.ts";
import type { Part } from "../runtime/merge.ts";
import { FILE, literal } from "../protocol/supervision.ts";
import { WORK_VOLUME } from "../pods/workflow-plan.ts";
import { helperContainer, type RunnerInfo } from "./common.ts";
import { JOB_DEFAULTS, resourcesOf } from "./resources.ts";

/** The group `docker` of the official runner image. */
const DOCKER_GROUP_ID = 123;
const SOCKET = "unix:///var/run/docker.sock";
/** dockerd trusts every certificate in this folder, and so reaches a registry that has GitHub's private CA. */
const GITHUB_CA_MOUNT = { name: "berth", mountPath: `/etc/ssl/certs/${FILE.githubCa}`, subPath: FILE.githubCa };

/** `--mtu` reaches only the default bridge. Jobs get networks of their own, for which Docker 24 added an option. */
const START = `mtu=\${0:-$(cat /sys/class/net/eth0/mtu)}
if dockerd --help | grep -q default-network-opt; then
  set -- "--default-network-opt=bridge=com.docker.network.driver.mtu=$mtu" "$@"
fi
exec $(command -v dockerd-entrypoint.sh) dockerd "--mtu=$mtu" "$@"`;

/** The runner mounts `externals` into job containers by its own path, which dockerd resolves. Only Node is needed. */
const COPY_NODES = `cd "$0" && for node in */bin/node; do mkdir -p "/copy/\${node%/*}" && cp "$node" "/copy/$node" || exit; done`;

/** A Docker daemon that is ready before the runner's container starts, and so before it registers. */
export function dindLayer(
  { dind = {}, runner: { template }, proxy, githubServerTLS }: Pool,
  runner: RunnerInfo,
): Part<V1Pod> {
  const externals = `${runner.home}/externals`;
  const socket = { name: "dind-sock", mountPath: "/var/run" };
  const proxyEnv = {
    http_proxy: proxy?.http?.url,
    https_proxy: proxy?.https?.url,
    no_proxy: proxy?.noProxy?.join(","),
  };
  const mirror = dind.registryMirror ? [`--registry-mirror=${dind.registryMirror}`] : [];
  const flags = [`--host=${SOCKET}`, `--group=${DOCKER_GROUP_ID}`, ...mirror, ...(dind.args ?? [])];
  const resources = resourcesOf(CONTAINER.dind, template, dind.resources, JOB_DEFAULTS);
  const daemon: V1Container = {
    name: CONTAINER.dind,
    image: dind.image ?? "docker:dind",
    restartPolicy: "Always",
    args: ["sh", "-c", START, String(dind.mtu ?? ""), ...flags].map(literal),
    env: Object.entries(proxyEnv).flatMap(([name, value]) => (value ? [{ name, value: literal(value) }] : [])),
    securityContext: { privileged: true },
    resources,
    startupProbe: {
      exec: { command: ["docker", "--host", SOCKET, "info"] },
      periodSeconds: 1,
      timeoutSeconds: 10,
      failureThreshold: 300,
    },
    volumeMounts: [
      socket,
      { name: WORK_VOLUME, mountPath: `${runner.home}/_work` },
      { name: "dind-externals", mountPath: externals },
      // Docker's overlays cannot sit on the container's own, and here the kubelet counts them.
      { name: "dind-data", mountPath: "/var/lib/docker" },
      ...(githubServerTLS ? [GITHUB_CA_MOUNT] : []),
    ],
  };
  const copier: V1Container = {
    ...helperContainer("externals", runner),
    command: ["/bin/sh", "-c", COPY_NODES, externals].map(literal),
    resources,
    volumeMounts: [{ name: "dind-externals", mountPath: "/copy" }],
  };
  return {
    spec: {
      securityContext: { supplementalGroups: [DOCKER_GROUP_ID] },
      volumes: [
        { name: "dind-sock", emptyDir: {} },
        { name: "dind-externals", emptyDir: {} },
        { name: "dind-data", emptyDir: {} },
      ],
      initContainers: [copier, daemon],
      containers: [{ name: CONTAINER.runner, env: [{ name: "DOCKER_HOST", value: SOCKET }], volumeMounts: [socket] }],
    },
  };
}
