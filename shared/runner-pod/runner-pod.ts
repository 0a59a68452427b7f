import { posix, win32 } from "node:path";
import type { V1Container, V1Pod, V1Volume } from "@kubernetes/client-node";
import { OFFICIAL_RUNNER_IMAGE, type Pool } from "../config/schema.ts";
import { CONTAINER } from "../pods/labels.ts";
import { merge, type Part } from "../runtime/merge.ts";
import { hostAndPort, PORT } from "../config/release.ts";
import { FILE, FIND_NODE, literal, SUPERVISION_ENV, type Supervision } from "../protocol/supervision.ts";
import { WORK_VOLUME } from "../pods/workflow-plan.ts";
import { podDefaults, podIdentity, type Setting } from "./common.ts";
import { dindLayer } from "./dind.ts";
import { kubernetesLayer } from "./kubernetes-mode.ts";
import { JOB_DEFAULTS, RUNNER_DEFAULTS, resourcesOf } from "./resources.ts";

/** GitHub's default time-out for a job, so that a graceful delete lets most jobs finish. */
const GRACE_SECONDS = 6 * 3600;
const RUNNER_GROUP_ID = 1001;
const SMALL_HEAP = ["--max-semi-space-size=1", "--single-threaded", "--v8-pool-size=1"];

/** The official image prints 2,000 lines of diagnostics for each job, which take a tenth of the runner's CPU. */
const NO_DIAGNOSTICS = { name: "ACTIONS_RUNNER_PRINT_LOG_TO_STDOUT", value: "" };

/** Node does not reap orphans, so a shell stays in front as PID 1 and passes SIGTERM on. */
const INIT = `${FIND_NODE}
if [ ! -x "$node" ]; then
  echo "the image has no runner in $0; set the pool's runner.home" | tee /dev/termination-log; exit 1
fi
trap 'again=1; kill -TERM $pid' TERM INT
"$node" "$@" & pid=$!
while again=; wait $pid; code=$?; [ -n "$again" ]; do :; done
exit $code`;

const PLATFORM = {
  linux: { path: posix, home: "/home/runner", directory: "/berth" },
  windows: { path: win32, home: "C:\\actions-runner", directory: "C:\\berth" },
};

export const hasClaim = ({ mode, workspace }: Pool): boolean =>
  (workspace?.type ?? (mode === "kubernetes" || workspace?.storageClassName ? "claim" : "node")) === "claim";

function workVolume(pool: Pool): V1Volume {
  const { storageClassName, size } = pool.workspace ?? {};
  if (!hasClaim(pool)) return { name: WORK_VOLUME, emptyDir: { sizeLimit: size?.toString() } };
  const resources = { requests: { storage: String(size ?? "10Gi") } };
  const spec = { accessModes: ["ReadWriteOnce"], storageClassName, resources };
  return { name: WORK_VOLUME, ephemeral: { volumeClaimTemplate: { spec } } };
}

function workspaceLayer(pool: Pool, work: string): Part<V1Pod> | undefined {
  if (pool.mode === "plain" && !pool.workspace) return undefined;
  return {
    spec: {
      securityContext: hasClaim(pool) && pool.os === "linux" ? { fsGroup: RUNNER_GROUP_ID } : undefined,
      volumes: [workVolume(pool)],
      containers: [{ name: CONTAINER.runner, volumeMounts: [{ name: WORK_VOLUME, mountPath: work }] }],
    },
  };
}

function supervisorLayer(pool: Pool, { names }: Setting, programs: string, supervision: Supervision): Part<V1Pod> {
  const { path } = PLATFORM[pool.os];
  const { home, directory } = supervision;
  const start = [...SMALL_HEAP, path.join(directory, FILE.supervisor)];
  const windowsNode = path.join(home, "externals", "node20", "bin", "node.exe");
  const command = pool.os === "linux" ? ["/bin/sh", "-c", INIT, home, ...start] : [windowsNode, ...start];
  const caFolder = pool.githubServerTLS?.runnerMountPath;
  const sources = [
    { configMap: { name: programs } },
    { configMap: { name: names.trust } },
    { serviceAccountToken: { path: FILE.token, audience: names.agentAudience, expirationSeconds: 3600 } },
  ];
  const container: V1Container = {
    name: CONTAINER.runner,
    command: command.map(literal),
    env: [
      { name: SUPERVISION_ENV, value: literal(JSON.stringify(supervision)) },
      ...(caFolder ? [{ name: "RUNNER_UPDATE_CA_CERTS", value: "1" }] : []),
    ],
    volumeMounts: [
      { name: "berth", mountPath: directory, readOnly: true },
      ...(caFolder ? [{ name: "berth", mountPath: path.join(caFolder, FILE.githubCa), subPath: FILE.githubCa }] : []),
    ],
  };
  return { spec: { volumes: [{ name: "berth", projected: { sources } }], containers: [container] } };
}

/** A pool's runner pod, not yet named or pinned. It requests the whole berth. */
export function runnerPod(pool: Pool, setting: Setting, programs: string): V1Pod {
  const { path, directory, home: usualHome } = PLATFORM[pool.os];
  const { template, resources, home = usualHome } = pool.runner;
  const own = template?.spec?.containers?.find(({ name }) => name === CONTAINER.runner);
  const image = pool.runner.image ?? own?.image ?? OFFICIAL_RUNNER_IMAGE;
  const script = pool.os === "linux" ? [path.join(home, "run.sh")] : ["cmd.exe", "/c", path.join(home, "run.cmd")];
  const graceSeconds = template?.spec?.terminationGracePeriodSeconds ?? GRACE_SECONDS;
  const supervision: Supervision = {
    agent: { address: hostAndPort(setting.agentIp, PORT.link), servername: setting.names.agentHost },
    directory,
    home,
    graceSeconds,
    containerHook: pool.mode === "kubernetes",
    githubCa: Boolean(pool.githubServerTLS),
  };
  const defaults = pool.mode === "kubernetes" ? RUNNER_DEFAULTS : JOB_DEFAULTS;
  const runner = {
    name: CONTAINER.runner,
    image,
    // The supervisor starts its arguments.
    args: [...(own?.command ?? script), ...(own?.args ?? [])],
    resources: resourcesOf(CONTAINER.runner, template, resources, defaults),
  };
  const runnerInfo = {
    image,
    home,
    graceSeconds,
    imagePullPolicy: own?.imagePullPolicy,
    securityContext: own?.securityContext,
  };
  return merge(
    podDefaults(setting),
    {
      metadata: { annotations: { "kubectl.kubernetes.io/default-container": CONTAINER.runner } },
      spec: { terminationGracePeriodSeconds: graceSeconds, containers: [{ ...runner, env: [NO_DIAGNOSTICS] }] },
    },
    workspaceLayer(pool, path.join(home, "_work")),
    pool.mode === "dind" ? dindLayer(pool, runnerInfo) : undefined,
    pool.mode === "kubernetes" ? kubernetesLayer(pool, setting, runnerInfo, hasClaim(pool)) : undefined,
    withDindAsSidecar(pool),
    { spec: { containers: [runner] } },
    supervisorLayer(pool, setting, programs, supervision),
    podIdentity(pool, setting, "runner"),
  );
}

/** A template may list `dind` among its containers, as ARC's did; here it is an init container that keeps running. */
function withDindAsSidecar({ mode, runner: { template } }: Pool): Part<V1Pod> | undefined {
  const { containers = [], initContainers = [] } = template?.spec ?? {};
  if (mode !== "dind") return template;
  const { dind = [], others = [] } = Object.groupBy(containers, ({ name }) =>
    name === CONTAINER.dind ? "dind" : "others",
  );
  return { ...template, spec: { ...template?.spec, containers: others, initContainers: [...initContainers, ...dind] } };
}
