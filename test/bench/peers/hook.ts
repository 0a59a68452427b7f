import { basename, dirname } from "node:path";
import { RUNNER_IMAGE } from "../../lab/release.ts";

/** The part of a runner pod that gives it a prebuilt container hook. Real nodes see this machine's files. */
export function withHook(file: string) {
  const env = [
    { name: "ACTIONS_RUNNER_CONTAINER_HOOKS", value: `/hook/${basename(file)}` },
    { name: "ACTIONS_RUNNER_POD_NAME", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } },
    { name: "ACTIONS_RUNNER_IMAGE", value: RUNNER_IMAGE },
  ];
  return {
    securityContext: { fsGroup: 1001 },
    volumes: [{ name: "hook", hostPath: { path: dirname(file) } }],
    containers: [{ name: "runner", env, volumeMounts: [{ name: "hook", mountPath: "/hook", readOnly: true }] }],
  };
}

/** The workspace that the official hook shares with its workflow pod. */
export const WORK_CLAIM = {
  accessModes: ["ReadWriteOnce"],
  storageClassName: "lab",
  resources: { requests: { storage: "10Gi" } },
};
