import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { ConnectionOptions } from "node:tls";
import { hostAndPort } from "../config/release.ts";

export interface KubeAccess {
  server: string;
  tls: ConnectionOptions;
  /** The URL of an HTTP or SOCKS5 proxy. */
  proxy?: string;
  /** Asked before each request, since tokens rotate. */
  authorization(): string | undefined;
}

export const SERVICE_ACCOUNT_DIR = "/var/run/secrets/kubernetes.io/serviceaccount";

export function inClusterAccess(env: NodeJS.ProcessEnv, directory: string): KubeAccess {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
  if (!host || !port) throw new Error("KUBERNETES_SERVICE_HOST is not set: this program runs in a pod");
  return {
    server: `https://${hostAndPort(host, port)}`,
    tls: { ca: readFileSync(join(directory, "ca.crt")) },
    authorization: () => `Bearer ${readFileSync(join(directory, "token"), "utf8")}`,
  };
}
