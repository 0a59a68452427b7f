// Docker fills an anonymous volume with what the image has at its path. An `emptyDir` would hide those files instead.
import type { V1Container, V1Pod, V1VolumeMount } from "@kubernetes/client-node";

const PREFIX = "seed-";

/** Its arguments are pairs of a path in the image and the volume to copy it to. */
const COPY = 'while [ $# -gt 0 ]; do [ -d "$1" ] && cp -a "$1/." "$2"; shift 2; done; true';

/**
 * A container of the same image that fills the anonymous volumes of `container`, and then idles. It must be listed just
 * before `container`: the kubelet starts a pod's containers in order, and waits for each one's `postStart` hook.
 *
 * An init container would cost a second more, and would fail the pod if the image has no `sh`. This one then fails
 * alone, and the volumes stay empty.
 */
export function seederOf(container: V1Container, volumes: V1VolumeMount[]): V1Container {
  const { name, image, imagePullPolicy, securityContext, resources } = container;
  const mountPathOf = (volume: V1VolumeMount) => `/__berth/${volume.name}`;
  const paths = volumes.flatMap((volume) => [volume.mountPath, mountPathOf(volume)]);
  return {
    name: PREFIX + name,
    image,
    imagePullPolicy,
    securityContext,
    resources: { limits: { ...resources?.limits, memory: "64Mi" } },
    command: ["sh", "-c", "read -r never"],
    stdin: true,
    lifecycle: { postStart: { exec: { command: ["sh", "-c", COPY, "seed", ...paths] } } },
    volumeMounts: volumes.map((volume) => ({ name: volume.name, mountPath: mountPathOf(volume) })),
  };
}

/** The pod without its seeders' statuses, since a seeder that cannot start harms nothing. */
export function withoutSeeders(pod: V1Pod): V1Pod {
  const containerStatuses = pod.status?.containerStatuses?.filter(({ name }) => !name.startsWith(PREFIX));
  return { ...pod, status: { ...pod.status, containerStatuses } };
}
