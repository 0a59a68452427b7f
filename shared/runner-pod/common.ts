import type { V1Container, V1Pod } from "@kubernetes/client-node";
import type { Pool } from "../config/schema.ts";
import { LABEL, type Role, YIELDING_ANNOTATIONS } from "../pods/labels.ts";
import type { namesOf } from "../config/release.ts";

/** What a pool's pods need to know of the release. */
export interface Setting {
  names: ReturnType<typeof namesOf>;
  poolKey: string;
  /** The cluster IP of the agents' Service. A name would fail under a template's own DNS settings, and on Windows. */
  agentIp: string;
}

/** What a template may override. */
export function podDefaults({ names }: Setting): V1Pod {
  return {
    metadata: {
      // A mesh's sidecar would take room that nobody counted, and outlive the job.
      labels: { "sidecar.istio.io/inject": "false" },
      annotations: { "linkerd.io/inject": "disabled", ...YIELDING_ANNOTATIONS },
    },
    spec: {
      containers: [],
      serviceAccountName: names.jobAccount,
      automountServiceAccountToken: false,
      enableServiceLinks: false,
    },
  };
}

/** What a template may not override. */
export function podIdentity(pool: Pool, { names, poolKey }: Setting, role: Role): V1Pod {
  return {
    metadata: { labels: { [LABEL.role]: role, [LABEL.pool]: pool.name, [LABEL.set]: poolKey } },
    spec: {
      containers: [],
      os: { name: pool.os },
      nodeSelector: { "kubernetes.io/os": pool.os, ...(pool.arch && { "kubernetes.io/arch": pool.arch }) },
      restartPolicy: "Never",
      priorityClassName: role === "scout" ? names.scoutClass : names.berthClass,
    },
  };
}

/** What the helper containers that run from the runner's image take from the runner. */
export interface RunnerInfo extends Pick<V1Container, "imagePullPolicy" | "securityContext"> {
  image: string;
  home: string;
  graceSeconds: number;
}

export function helperContainer(name: string, { image, imagePullPolicy, securityContext }: RunnerInfo): V1Container {
  return { name, image, imagePullPolicy, securityContext };
}
