// The ways in which Berth and the runners on real nodes can reach the GitHub stand-in.
import { createSecureContext } from "node:tls";
import { z } from "zod";
import { renew, trustBundle } from "../../coordinator/platform/certificates.ts";
import { type GitHub, type GitHubOptions, startGitHub } from "./github/index.ts";
import { startProxy } from "./proxy.ts";

/**
 * `address`: HTTP to an IP address, which reads as GHES. `name`: HTTP to a name that reads as ghe.com, which some actions
 * need. `tls`: that name, with a private CA. `proxy`: a private CA, and a proxy with a login as the only way there.
 */
export const routeSchema = z.enum(["address", "name", "tls", "proxy"]).default("address");
export type Route = z.infer<typeof routeSchema>;

const GATEWAY = "10.77.0.1";
/** The lab's DNS gives the first name the gateway's address, and does not know the second. */
const NAME = { known: "lab.ghe.com", unknown: "hidden.ghe.com" };
const LOGIN = { username: "me", password: "p@ss/word" };
/** The name of the ConfigMap with the CA, and of the Secret with the proxy's login. */
const OBJECT_NAME = "berth-github-route";

export interface RoutedGitHub {
  github: GitHub;
  /** Where pods find it. */
  url: string;
  ca?: string;
  /** What a release needs for this route: values, and objects in its namespace. */
  values: object;
  objects: object[];
  close(): Promise<void>;
}

/** A new CA, and the stand-in's `tls` option for a host and its API's host. */
async function privateCa(host: string) {
  const pki = await renew({ authorities: [], leaves: {} }, [host, `api.${host}`], Date.now());
  const SNICallback = (name: string, use: any) => use(null, createSecureContext(pki.leaves[name]));
  const ca = trustBundle(pki);
  return {
    ca,
    tls: { ...pki.leaves[host], SNICallback } as GitHubOptions["tls"],
    values: { githubServerTLS: { certificateFrom: { configMapKeyRef: { name: OBJECT_NAME, key: "pem" } } } },
    objects: [{ apiVersion: "v1", kind: "ConfigMap", metadata: { name: OBJECT_NAME }, data: { pem: ca } }],
  };
}

async function startDirect(route: Route, options: GitHubOptions): Promise<RoutedGitHub> {
  const trust = route === "tls" ? await privateCa(NAME.known) : undefined;
  const github = await startGitHub({ host: GATEWAY, tls: trust?.tls, ...options });
  const url = route === "address" ? github.url : github.url.replace(GATEWAY, NAME.known);
  return { values: {}, objects: [], ...trust, github, url, close: () => github.close() };
}

async function startBehindProxy(options: GitHubOptions): Promise<RoutedGitHub> {
  const { ca, tls, values, objects } = await privateCa(NAME.unknown);
  const github = await startGitHub({ host: "127.0.0.1", tls, ...options });
  const proxy = await startProxy(github.url, { host: GATEWAY, login: `${LOGIN.username}:${LOGIN.password}` });
  const https = { url: proxy.url, credentialSecretRef: OBJECT_NAME };
  return {
    github,
    url: `https://${NAME.unknown}`,
    ca,
    values: { ...values, proxy: { https, noProxy: ["lab.test"] } },
    objects: [...objects, { apiVersion: "v1", kind: "Secret", metadata: { name: OBJECT_NAME }, stringData: LOGIN }],
    close() {
      proxy.close();
      return github.close();
    },
  };
}

export async function startGitHubBehind(route: Route, options: GitHubOptions): Promise<RoutedGitHub> {
  const routed = route === "proxy" ? await startBehindProxy(options) : await startDirect(route, options);
  routed.github.settings.runnerUrl = routed.url;
  return routed;
}
