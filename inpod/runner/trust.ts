// How the runner and the job come to trust a pool's private CA for GitHub.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const TRUST_FILE = { ca: "github-ca.crt", bundle: "ca-bundle.crt" };
const SYSTEM_BUNDLES = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"];

/** Writes the CA to `directory`, alone and in a bundle with the public roots of the runner's image. */
export function writeTrust(caFile: string, directory: string): void {
  const ca = readFileSync(caFile, "utf8");
  const system = SYSTEM_BUNDLES.find((path) => existsSync(path));
  mkdirSync(directory, { recursive: true });
  writeFileSync(join(directory, TRUST_FILE.ca), ca);
  writeFileSync(join(directory, TRUST_FILE.bundle), `${system ? readFileSync(system, "utf8") : ""}\n${ca}`);
}

/** The runner, Node, git and curl each read another variable. All but Node's replace the public roots, so they get the bundle. */
export function runnerTrustEnv(directory: string): Record<string, string> {
  const bundle = join(directory, TRUST_FILE.bundle);
  return {
    NODE_EXTRA_CA_CERTS: join(directory, TRUST_FILE.ca),
    SSL_CERT_FILE: bundle,
    GIT_SSL_CAINFO: bundle,
    CURL_CA_BUNDLE: bundle,
  };
}

/**
 * A job's image has roots of its own, which must stay. So Node gets the CA in addition to its own, and git gets the
 * bundle for GitHub's address alone. That serves JavaScript actions and checkouts.
 */
export function containerTrustEnv(directory: string, serverUrl: string | undefined): [string, string][] {
  const forNode: [string, string] = ["NODE_EXTRA_CA_CERTS", join(directory, TRUST_FILE.ca)];
  if (!serverUrl) return [forNode];
  return [forNode, ["GIT_CONFIG_PARAMETERS", `'http.${serverUrl}/.sslCAInfo=${join(directory, TRUST_FILE.bundle)}'`]];
}
