import type { V1ConfigMap, V1Secret } from "@kubernetes/client-node";
import { namesOf, type Release } from "../../shared/config/release.ts";
import { tolerate } from "../../shared/kube/client.ts";
import { paths } from "../../shared/kube/paths.ts";
import { type Context, secretText, watchOne } from "../../shared/kube/watch.ts";
import type { KeyPair } from "../../shared/link/server.ts";
import { FILE } from "../../shared/protocol/supervision.ts";
import { messageOf } from "../../shared/runtime/errors.ts";
import { persist } from "../../shared/runtime/retry.ts";
import { HOUR, pause, SECOND } from "../../shared/runtime/time.ts";
import type { Anchors } from "./anchors.ts";
import { type Pki, renew, trustBundle } from "./certificates.ts";

const PKI_KEY = "pki.json";

interface Parts extends Context {
  release: Release;
  anchors: Pick<Anchors, "own">;
  /** Gets the coordinator's own certificate after each renewal. */
  onCertificate: (pair: KeyPair) => void;
}

/** Creates a Secret or a ConfigMap, or updates it if it differs. */
async function store(
  { kube, anchors }: Parts,
  kind: "secrets" | "configMaps",
  namespace: string,
  name: string,
  texts: Record<string, string>,
): Promise<void> {
  const encode = (text: string) => (kind === "secrets" ? Buffer.from(text).toString("base64") : text);
  const data = Object.fromEntries(Object.entries(texts).map(([key, text]) => [key, encode(text)]));
  const stored = await kube.get<V1ConfigMap>(paths[kind](namespace, name)).catch(tolerate(404));
  if (!stored) {
    await kube.create(paths[kind](namespace), anchors.own(namespace, { metadata: { name }, data }));
  } else if (Object.keys(data).some((key) => stored.data?.[key] !== data[key])) {
    await kube.replace(paths[kind](namespace, name), { ...stored, data });
  }
}

async function renewAndStore(parts: Parts): Promise<void> {
  const { namespace, jobNamespace } = parts.release;
  const names = namesOf(parts.release);
  const secret = await parts.kube.get<V1Secret>(paths.secrets(namespace, names.authoritySecret)).catch(tolerate(404));
  const stored: Pki = JSON.parse(secretText(secret)[PKI_KEY] ?? '{"authorities":[],"leaves":{}}');
  // Peers check certificates against the wall clock, so the coordinator's own clock is not used here.
  const pki = await renew(stored, [names.coordinatorHost, names.agentHost], Date.now());
  const ca = { [FILE.ca]: trustBundle(pki) };
  const { key, cert } = pki.leaves[names.agentHost] as KeyPair;
  await store(parts, "secrets", namespace, names.authoritySecret, { [PKI_KEY]: JSON.stringify(pki) });
  await store(parts, "configMaps", jobNamespace, names.trust, ca);
  parts.onCertificate(pki.leaves[names.coordinatorHost] as KeyPair);
  await store(parts, "secrets", namespace, names.agentSecret, { ...ca, "tls.key": key, "tls.crt": cert });
}

/**
 * Keeps the CA, the agents' Secret and the runner pods' trust bundle in place and fresh. Deleting the authority's
 * Secret replaces all of them at once. Resolves once they have been stored for the first time.
 */
export async function rotateCertificates(parts: Parts): Promise<void> {
  const { release, signal, log } = parts;
  const names = namesOf(release);
  const onError = (error: Error) => log.warn(`cannot store the certificates, and will try again: ${messageOf(error)}`);
  const renewUntilStored = () => persist(() => renewAndStore(parts), { signal, onError });
  await renewUntilStored();

  let dueAt = Date.now() + HOUR;
  const renewIfGone = (object: unknown) => {
    if (!object) dueAt = 0;
  };
  void watchOne(parts, paths.secrets(release.namespace), names.authoritySecret, renewIfGone);
  void watchOne(parts, paths.secrets(release.namespace), names.agentSecret, renewIfGone);
  void watchOne(parts, paths.configMaps(release.jobNamespace), names.trust, renewIfGone);

  async function renewWhenDue(): Promise<void> {
    while (!signal.aborted) {
      await pause(SECOND, signal);
      if (Date.now() < dueAt) continue;
      dueAt = Date.now() + HOUR;
      await renewUntilStored().catch(() => {});
    }
  }
  void renewWhenDue();
}
