// GitHub's own checkout, setup-node and upload-artifact, unmodified, under the real runner.
import { createSecureContext } from "node:tls";
import { describe, expect, onTestFinished, test } from "vitest";
import { renew, trustBundle } from "../../coordinator/platform/certificates.ts";
import { NODE_MIRROR } from "../lab/github/node-mirror.ts";
import { proxyTo } from "../lab/proxy.ts";
import { Real } from "../lab/real.ts";
import { sized } from "./support.ts";

/** upload-artifact refuses a host that it takes for GHES. The lab's own DNS gives this name the stand-in's address. */
const DIRECT = "lab.ghe.com";
/** The lab's DNS does not know this name, so only a proxy can lead there. */
const HIDDEN = "hidden.ghe.com";

const TOOLS = "lab.test/tools:1";
const POOLS = {
  plain: { runner: sized("100m") },
  containers: { mode: "kubernetes", runner: sized("100m"), workflow: sized("100m") },
  dind: {
    mode: "dind",
    dind: { ...sized("100m"), image: "lab.test/dind:1" },
    runner: { ...sized("100m"), image: "lab.test/runner:docker" },
  },
};
const KINDS = [
  { name: "plain", pool: "plain" },
  { name: "container", pool: "containers", container: TOOLS },
  { name: "dind", pool: "dind" },
  { name: "dind-container", pool: "dind", container: TOOLS, bringsCa: true },
];

/** The runner starts a dind job's container itself, so the workflow must give it the CA, as on any Docker runner. */
const bringCa = (pem) => ({
  env: { PEM: pem },
  run: `echo "$PEM" >"$RUNNER_TEMP/ca.crt"
for name in NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO; do echo "$name=$RUNNER_TEMP/ca.crt" >>"$GITHUB_ENV"; done`,
});

/** A new CA, and the stand-in's `tls` option for a host and its API's host. */
async function privateCa(host) {
  const pki = await renew({ authorities: [], leaves: {} }, [host, `api.${host}`], Date.now());
  const SNICallback = (name, use) => use(null, createSecureContext(pki.leaves[name]));
  return { ca: trustBundle(pki), tls: { ...pki.leaves[host], SNICallback } };
}

async function start(name, options = {}) {
  const real = await Real.start(name, options);
  onTestFinished(() => real.stop());
  return real;
}

/** Installs Berth for the GitHub at `serverUrl`, and runs the three actions in each kind of job. */
async function runActions(real, serverUrl, { ca, proxy } = {}) {
  real.github.settings.runnerUrl = serverUrl;
  const githubServerTLS = ca && (await storeCa(real, ca));
  await real.install({ github: { url: `${serverUrl}/acme` }, pools: POOLS, githubServerTLS, proxy });
  const head = real.github.addRepository("acme/shop", { "build.js": "console.log(`built by ${process.version}`)" });
  for (const { name, pool, container, bringsCa } of KINDS) {
    const steps = [
      ...(ca && bringsCa ? [bringCa(ca)] : []),
      { uses: "actions/checkout@v7" },
      { uses: "actions/setup-node@v7", with: { "node-version": "20", mirror: serverUrl + NODE_MIRROR } },
      // As on GitHub's own runners, a job container's root is not the owner of the workspace.
      "git -c safe.directory=$PWD rev-parse HEAD >out.txt; node build.js >>out.txt",
      { uses: "actions/upload-artifact@v7", with: { name, path: "out.txt", "compression-level": "0" } },
    ];
    const job = await real.job(pool, steps, { name, container, contexts: { github: head } });
    expect.soft(job.result, `${name}:\n${job.log}`).toBe("succeeded");
    if (job.result !== "succeeded") continue;
    const zip = real.github.artifacts.find((artifact) => artifact.name === name).content;
    expect(zip.toString()).toContain(`${head.sha}\nbuilt by v20.`);
  }
  await real.quiet();
}

/** Returns the value of `githubServerTLS`. */
async function storeCa(real, pem) {
  const metadata = { name: "ca", namespace: real.release.namespace };
  await real.admin.apply({ apiVersion: "v1", kind: "ConfigMap", metadata, data: { pem } });
  return { certificateFrom: { configMapKeyRef: { name: "ca", key: "pem" } } };
}

const hasPeers = process.env.LAB_RUNNER && process.env.LAB_ACTIONS;

describe.runIf(hasPeers)("the real actions work in every kind of job", () => {
  test("over HTTP", async () => {
    const real = await start("actions");
    await runActions(real, `http://${DIRECT}:${new URL(real.github.url).port}`);
  });

  test("with a private CA", async () => {
    const { ca, tls } = await privateCa(DIRECT);
    const real = await start("actions-tls", { tls });
    await runActions(real, `https://${DIRECT}:${new URL(real.github.url).port}`, { ca });
  });

  test("through a proxy with a login, which is the only way", async () => {
    const { ca, tls } = await privateCa(HIDDEN);
    const real = await start("actions-proxy", { tls, host: "127.0.0.1" });
    const proxy = await proxyTo(real.github.url, { host: "10.77.0.1", login: "me:p@ss/word" });
    await real.release.setSecret("login", { username: "me", password: "p@ss/word" });
    const https = { url: proxy.url, credentialSecretRef: "login" };
    await runActions(real, `https://${HIDDEN}`, {
      ca,
      proxy: { https, noProxy: ["lab.test"] },
    });
  });
});
