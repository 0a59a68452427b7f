import type { V1Container, V1PodSpec } from "@kubernetes/client-node";
import { WORK_VOLUME } from "../../shared/pods/workflow-plan.ts";
import { isEmpty, isTree, type Path, removeAt, type Tree, valueAt } from "../values/tree.ts";
import type { Source } from "./source.ts";

export const CLAIM = ["containerMode", "kubernetesModeWorkVolumeClaim"];

function fromClaim(source: Source, path: Path, claim: unknown): Tree | undefined {
  const take = (...inner: Path) => {
    const value = valueAt(claim, inner);
    removeAt(claim, inner);
    return value === "" ? undefined : value;
  };
  const workspace = { storageClassName: take("storageClassName"), size: take("resources", "requests", "storage") };
  if (JSON.stringify(take("accessModes") ?? ["ReadWriteOnce"]) !== '["ReadWriteOnce"]') {
    source.note(
      [...path, "accessModes"],
      "not needed: both pods share a node and a ReadWriteOnce claim, so a block storage class will do",
    );
  }
  if (!isTree(claim) && claim !== undefined) source.refuse(path, "must be the spec of a PersistentVolumeClaim");
  for (const [key, value] of Object.entries(isTree(claim) ? claim : {})) {
    if (!isEmpty(value)) source.note([...path, key], "not carried over: a workspace has only a class and a size");
  }
  return isEmpty(workspace) ? undefined : workspace;
}

/** The workspace of a `kubernetes` pool. The template's own work volume, which wins in ARC, is taken out of `spec`. */
export function importWorkspace(source: Source, spec: V1PodSpec, runner: V1Container): Tree | undefined {
  const index = spec.volumes?.findIndex(({ name }) => name === WORK_VOLUME) ?? -1;
  const [volume] = index < 0 ? [] : (spec.volumes?.splice(index, 1) ?? []);
  runner.volumeMounts = runner.volumeMounts?.filter(
    ({ name, mountPath }) => name !== WORK_VOLUME || !/\/_work\/?$/.test(mountPath),
  );
  if (!volume) return fromClaim(source, CLAIM, source.take(...CLAIM));
  source.leave(CLAIM, `left out, as ARC ignores it too: the template has its own volume ${WORK_VOLUME}`);
  const path = ["template", "spec", "volumes", index];
  const { metadata, spec: claim } = volume.ephemeral?.volumeClaimTemplate ?? {};
  const claimPath = [...path, "ephemeral", "volumeClaimTemplate"];
  if (!isEmpty(metadata)) source.note([...claimPath, "metadata"], "not carried over: Berth makes the claim");
  if (claim) return fromClaim(source, [...claimPath, "spec"], claim);
  if (volume.emptyDir) {
    source.note(path, "became workspace.type: node, which needs privileged Pod Security; a claim does not");
    return { type: "node", size: volume.emptyDir.sizeLimit };
  }
  source.note(path, "not carried over: each job gets a claim of its own; set workspace.storageClassName and size");
  return undefined;
}
