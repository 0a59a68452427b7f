import type { V1PodSpec } from "@kubernetes/client-node";
import { containersOf } from "../../shared/pods/containers.ts";

/** The objects that a pod needs in its own namespace. */
export function namespacedObjects(spec: V1PodSpec): string[] {
  const containers = containersOf(spec);
  const volumes = spec.volumes ?? [];
  const projected = volumes.flatMap((volume) => volume.projected?.sources ?? []);
  const variables = containers.flatMap(({ env }) => env ?? []).map(({ valueFrom }) => valueFrom);
  const bulk = containers.flatMap(({ envFrom }) => envFrom ?? []);
  const byKind = {
    ServiceAccount: [spec.serviceAccountName],
    Secret: [
      ...(spec.imagePullSecrets ?? []).map(({ name }) => name),
      ...volumes.map(({ secret }) => secret?.secretName),
      ...projected.map(({ secret }) => secret?.name),
      ...variables.map((from) => from?.secretKeyRef?.name),
      ...bulk.map(({ secretRef }) => secretRef?.name),
    ],
    ConfigMap: [
      ...[...volumes, ...projected].map(({ configMap }) => configMap?.name),
      ...variables.map((from) => from?.configMapKeyRef?.name),
      ...bulk.map(({ configMapRef }) => configMapRef?.name),
    ],
    PersistentVolumeClaim: volumes.map(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName),
  };
  return Object.entries(byKind).flatMap(([kind, names]) =>
    [...new Set(names)].filter(Boolean).map((name) => `${kind} ${name}`),
  );
}

/** What baseline Pod Security lets a container add. */
const BASELINE_CAPABILITIES =
  /^(AUDIT_WRITE|CHOWN|DAC_OVERRIDE|FOWNER|FSETID|KILL|MKNOD|NET_BIND_SERVICE|SETFCAP|SETGID|SETPCAP|SETUID|SYS_CHROOT)$/;

/** Whether the pod uses one of the common things that baseline Pod Security forbids. The dry run reports the others. */
export function exceedsBaseline(spec: V1PodSpec): boolean {
  const containers = containersOf(spec);
  return [
    spec.hostNetwork || spec.hostPID || spec.hostIPC,
    ...(spec.volumes ?? []).map(({ hostPath }) => hostPath),
    ...[spec, ...containers].map(
      ({ securityContext: context }) =>
        context?.seccompProfile?.type === "Unconfined" ||
        context?.appArmorProfile?.type === "Unconfined" ||
        context?.windowsOptions?.hostProcess,
    ),
    ...containers.map(
      ({ securityContext, ports }) =>
        securityContext?.privileged ||
        securityContext?.capabilities?.add?.some((name) => !BASELINE_CAPABILITIES.test(name)) ||
        ports?.some(({ hostPort }) => hostPort),
    ),
  ].some(Boolean);
}
