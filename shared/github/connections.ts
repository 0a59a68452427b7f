import type { V1ConfigMap, V1Secret } from "@kubernetes/client-node";
import type { Pool } from "../config/schema.ts";
import { Refusal } from "../runtime/errors.ts";
import { secretText } from "../kube/watch.ts";
import { onAbort } from "../runtime/abort.ts";
import { addressOf } from "./address.ts";
import { Connection } from "./connection.ts";
import { credentialsOf } from "./credentials.ts";
import type { Route, CallContext } from "./transport.ts";

/** What it takes to reach a pool's scale set. It names Secrets, and holds none. */
export type ConnectionSettings = Pick<Pool, "github" | "proxy" | "githubServerTLS">;

/** Objects of the release's namespace, by name. */
export interface References {
  secret(name: string): Promise<V1Secret | undefined>;
  configMap(name: string): Promise<V1ConfigMap | undefined>;
}

async function secretData(references: References, name: string): Promise<Record<string, string>> {
  const secret = await references.secret(name);
  if (!secret) throw new Refusal(`there is no Secret ${name} in the release's namespace: create it there`);
  return secretText(secret);
}

export async function githubCa(
  references: References,
  { githubServerTLS }: ConnectionSettings,
): Promise<string | undefined> {
  if (!githubServerTLS) return undefined;
  const { name, key } = githubServerTLS.certificateFrom.configMapKeyRef;
  const pem = (await references.configMap(name))?.data?.[key] ?? "";
  if (pem.includes("-----BEGIN CERTIFICATE-----")) return `${pem.trim().replaceAll("\r\n", "\n")}\n`;
  throw new Refusal(
    `githubServerTLS needs a ConfigMap ${name} in the release's namespace, with PEM certificates under ${key}`,
  );
}

async function routeOf(references: References, target: ConnectionSettings): Promise<Route> {
  const proxyUrl = async (server: NonNullable<ConnectionSettings["proxy"]>["http"]) => {
    if (!server?.credentialSecretRef) return server?.url ?? "";
    const { username = "", password = "" } = await secretData(references, server.credentialSecretRef);
    const login = [username, password].map((part) => encodeURIComponent(part.replace(/\r?\n$/, ""))).join(":");
    return server.url.replace("://", () => `://${login}@`);
  };
  const { http, https, noProxy = [] } = target.proxy ?? {};
  return {
    httpProxy: await proxyUrl(http),
    httpsProxy: await proxyUrl(https),
    noProxy: noProxy.join(","),
    ca: await githubCa(references, target),
  };
}

/** Pools with the same settings share a connection. It is replaced when a Secret or ConfigMap behind it changes. */
export class Connections {
  readonly #references: References;
  readonly #context: CallContext;
  readonly #bySettings = new Map<string, { contents: string; connection: Connection }>();

  constructor(references: References, context: CallContext) {
    this.#references = references;
    this.#context = context;
    onAbort(context.signal, () => {
      for (const { connection } of this.#bySettings.values()) connection.transport.close();
    });
  }

  async to(target: ConnectionSettings): Promise<Connection> {
    const { github, proxy, githubServerTLS } = target;
    const data = await secretData(this.#references, github.secretName);
    const route = await routeOf(this.#references, target);
    const settings = JSON.stringify([github.url, github.secretName, proxy, githubServerTLS]);
    const contents = JSON.stringify([data, route]);
    const known = this.#bySettings.get(settings);
    if (known?.contents === contents) return known.connection;
    const address = addressOf(github.url);
    const connection = new Connection(
      address,
      credentialsOf(github.secretName, data, address.scope),
      route,
      this.#context,
    );
    known?.connection.transport.close();
    this.#bySettings.set(settings, { contents, connection });
    return connection;
  }
}
