/**
 * The lab's default storage class: a `local` volume for each claim, on the node that the scheduler chose.
 *
 * Usage: node provisioner.ts DIRECTORY. Every node sees DIRECTORY at the same path. A node's `kubernetes.io/hostname`
 * label must be its name, since volume affinity can match only labels.
 */
import { chmod, mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import {
  ApiException,
  CoreV1Api,
  KubeConfig,
  type KubernetesListObject,
  type KubernetesObject,
  makeInformer,
  StorageV1Api,
  type V1PersistentVolume,
  type V1PersistentVolumeClaim,
} from "@kubernetes/client-node";
import pRetry from "p-retry";

const PROVISIONER = "lab.test/local";
const PROVISIONED_BY = "pv.kubernetes.io/provisioned-by";
const RETRY_MS = 500;

const root = process.argv[2] ?? "";
if (!root) throw new Error("usage: node provisioner.ts DIRECTORY");

const config = new KubeConfig();
config.loadFromDefault();
const core = config.makeApiClient(CoreV1Api);

/** Repeats a call through an outage of the API server. The status `done` means that its work was done before. */
async function persist(call: () => Promise<unknown>, done: number): Promise<void> {
  const attempt = () =>
    call().catch((error: unknown) => {
      if (!(error instanceof ApiException && error.code === done)) throw error;
    });
  await pRetry(attempt, { retries: 600, factor: 1, minTimeout: RETRY_MS });
}

async function provision({ metadata, spec }: V1PersistentVolumeClaim): Promise<void> {
  const node = metadata?.annotations?.["volume.kubernetes.io/selected-node"];
  const ours = metadata?.annotations?.["volume.kubernetes.io/storage-provisioner"] === PROVISIONER;
  if (!node || !ours || !spec || spec.volumeName || metadata.deletionTimestamp) return;
  if (spec.accessModes?.some((mode) => !mode.startsWith("ReadWriteOnce"))) {
    throw new Error(`claim ${metadata.namespace}/${metadata.name} stays pending: volumes belong to one node`);
  }

  const name = `pvc-${metadata.uid}`;
  const path = join(root, name);
  if (await mkdir(path, { recursive: true })) await chmod(path, 0o777);
  const body: V1PersistentVolume = {
    metadata: { name, annotations: { [PROVISIONED_BY]: PROVISIONER } },
    spec: {
      accessModes: spec.accessModes,
      capacity: spec.resources?.requests,
      claimRef: { namespace: metadata.namespace, name: metadata.name, uid: metadata.uid },
      local: { path },
      nodeAffinity: {
        required: {
          nodeSelectorTerms: [
            { matchExpressions: [{ key: "kubernetes.io/hostname", operator: "In", values: [node] }] },
          ],
        },
      },
      persistentVolumeReclaimPolicy: "Delete",
      storageClassName: spec.storageClassName,
    },
  };
  await persist(() => core.createPersistentVolume({ body }), 409);
}

async function reclaim({ metadata, spec, status }: V1PersistentVolume): Promise<void> {
  const name = metadata?.name;
  if (!name || metadata.annotations?.[PROVISIONED_BY] !== PROVISIONER || metadata.deletionTimestamp) return;
  if (status?.phase !== "Released" || spec?.persistentVolumeReclaimPolicy !== "Delete") return;
  // A pod that was deleted by force may still be writing.
  await rm(join(root, name), { recursive: true, force: true, maxRetries: 10 });
  await persist(() => core.deletePersistentVolume({ name }), 404);
}

async function follow<T extends KubernetesObject>(
  path: string,
  list: () => Promise<KubernetesListObject<T>>,
  handle: (object: T) => Promise<void>,
): Promise<void> {
  const informer = makeInformer(config, path, list);
  const changed = (object: T) => void handle(object).catch(console.error);
  informer.on("add", changed);
  informer.on("update", changed);
  // An informer stops for good at its first error.
  informer.on("error", () => setTimeout(() => void informer.start().catch(console.error), RETRY_MS));
  await informer.start();
}

await follow("/api/v1/persistentvolumeclaims", () => core.listPersistentVolumeClaimForAllNamespaces(), provision);
await follow("/api/v1/persistentvolumes", () => core.listPersistentVolume(), reclaim);
const storageClass = {
  metadata: { name: "lab", annotations: { "storageclass.kubernetes.io/is-default-class": "true" } },
  provisioner: PROVISIONER,
  volumeBindingMode: "WaitForFirstConsumer",
};
await persist(() => config.makeApiClient(StorageV1Api).createStorageClass({ body: storageClass }), 409);
