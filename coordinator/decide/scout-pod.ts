import type { V1Pod } from "@kubernetes/client-node";
import type { Pool, Values } from "../../shared/config/schema.ts";
import { LABEL } from "../../shared/pods/labels.ts";
import { merge } from "../../shared/runtime/merge.ts";
import { podRoom, toQuantities } from "../../shared/pods/room.ts";
import { podDefaults, podIdentity, type Setting } from "../../shared/runner-pod/common.ts";

const RESTRICTED = {
  runAsNonRoot: true,
  runAsUser: 65_535,
  allowPrivilegeEscalation: false,
  capabilities: { drop: ["ALL"] },
  seccompProfile: { type: "RuntimeDefault" },
};

/** An unpinned pod that needs exactly the node that `runner`, as the API server admitted it, would need. */
export function scoutPod(pool: Pool, setting: Setting, values: Values, runner: V1Pod): V1Pod {
  const { pods: _, ...room } = podRoom(runner);
  const { nodeSelector, tolerations, affinity, imagePullSecrets, schedulerName } = runner.spec ?? {};
  const { image, windowsImage = image } = values.scouts;
  const container = {
    name: "scout",
    image: pool.os === "linux" ? image : windowsImage,
    imagePullPolicy: values.imagePullPolicy,
    securityContext: pool.os === "linux" ? RESTRICTED : undefined,
    // Without limits of its own, a LimitRange could give the scout default limits that are below its requests.
    resources: { requests: toQuantities(room), limits: toQuantities(room) },
  };
  return merge(
    podDefaults(setting),
    {
      spec: {
        containers: [container],
        terminationGracePeriodSeconds: 0,
        nodeSelector: { ...nodeSelector, [LABEL.enabled]: "true" },
        tolerations,
        affinity,
        imagePullSecrets,
        schedulerName,
      },
    },
    podIdentity(pool, setting, "scout"),
  );
}
