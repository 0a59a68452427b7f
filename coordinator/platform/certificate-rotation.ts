import type { V1ConfigMap, V1Secret } from "@kubernetes/client-node";
import { messageOf } from "../../shared/runtime/errors.ts";
import { tolerate } from "../../shared/kube/client.ts";
import { paths } from "../../shared/kube/paths.ts";
import { secretText, watchOne } from "../../shared/kube/watch.ts";
import type { KeyPair } from "../../shared/link/server.ts";
import { persist } from "../../shared/runtime/retry.ts";
import { FILE } from "../../shared/protocol/supervision.ts";
import { HOUR, pause, SECOND } from "../../shared/runtime/time.ts";
import type { Term } from "../term.ts";
import { type Pki, renew, trustBundle } from "./certificates.ts";

const PKI_KEY = "pki.json";

/**
 * Keeps the CA, the agents' Secret and the runner pods' trust bundle in place and fresh. Deleting the authority's
 * Secret replaces all of them at once. Resolves after the first round.
 */
export async function keepCertificates(term: Term, onCertificate: (pair: KeyPair) => void): Promise<void> {
  const { kube, release, names, owners, signal, log } = term;

  async function store(kind: "secrets" | "configMaps", namespace: string, name: string, texts: Record<string, string>) {
    const encode = (text: string) => (kind === "secrets" ? Buffer.from(text).toString("base64") : text);
    const data = Object.fromEntries(Object.entries(texts).map(([key, text]) => [key, encode(text)]));
    const stored = await kube.get<V1ConfigMap>(paths[kind](namespace, name)).catch(tolerate(404));
    const metadata = { name, ownerReferences: namespace === release.namespace ? owners.own : owners.jobs };
    if (!stored) await kube.create(paths[kind](namespace), { metadata, data });
    else if (Object.keys(data).some((key) => stored.data?.[key] !== data[key])) {
      await kube.replace(paths[kind](namespace, name), { ...stored, data });
    }
  }

  async function round(): Promise<void> {
    const secret = await kube
      .get<V1Secret>(paths.secrets(release.namespace, names.authoritySecret))
      .catch(tolerate(404));
    const stored: Pki = JSON.parse(secretText(secret)[PKI_KEY] ?? '{"authorities":[],"leaves":{}}');
    // Peers check certificates against the wall clock, whatever clock the term runs on.
    const pki = await renew(stored, [names.coordinatorHost, names.agentHost], Date.now());
    const ca = { [FILE.ca]: trustBundle(pki) };
    const { key, cert } = pki.leaves[names.agentHost] as KeyPair;
    await store("secrets", release.namespace, names.authoritySecret, { [PKI_KEY]: JSON.stringify(pki) });
    await store("configMaps", release.jobNamespace, names.trust, ca);
    onCertificate(pki.leaves[names.coordinatorHost] as KeyPair);
    await store("secrets", release.namespace, names.agentSecret, { ...ca, "tls.key": key, "tls.crt": cert });
  }

  const onError = (error: Error) => log.warn(`cannot store the certificates, and will try again: ${messageOf(error)}`);
  await persist(round, { signal, onError });
  let dueAt = Date.now() + HOUR;
  const onChange = (object: unknown) => {
    if (!object) dueAt = 0;
  };
  void watchOne(term, paths.secrets(release.namespace), names.authoritySecret, onChange);
  void watchOne(term, paths.secrets(release.namespace), names.agentSecret, onChange);
  void watchOne(term, paths.configMaps(release.jobNamespace), names.trust, onChange);
  void (async () => {
    while (!signal.aborted) {
      await pause(SECOND, signal);
      if (Date.now() < dueAt) continue;
      dueAt = Date.now() + HOUR;
      await persist(round, { signal, onError }).catch(() => {});
    }
  })();
}
