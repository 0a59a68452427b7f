// GitHub's own checkout, setup-node and upload-artifact, unmodified, under the real runner.
import { expect, onTestFinished, test } from "vitest";
import { NODE_MIRROR } from "../lab/github/node-mirror.ts";
import { Real } from "../lab/real.ts";
import { sized } from "./support.ts";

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

/** Installs Berth, and runs the three actions in each kind of job. */
async function runActions(route) {
  const real = await Real.start(`actions-${route}`, { route });
  onTestFinished(() => real.stop());
  const { url: serverUrl, ca } = real.route;
  await real.install({ pools: POOLS });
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

const hasPeers = process.env.LAB_RUNNER && process.env.LAB_ACTIONS;

// upload-artifact refuses the route `address`, which it takes for GHES.
test.runIf(hasPeers).for(["name", "tls", "proxy"])("the real actions work in every kind of job, by %s", (route) =>
  runActions(route),
);
