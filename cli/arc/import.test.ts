import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { checkValues } from "../../shared/config/parse.ts";
import { poolsOf } from "../../shared/config/schema.ts";
import { ANNOTATION } from "../../shared/pods/labels.ts";
import { namesOf } from "../../shared/config/release.ts";
import { runnerPod } from "../../shared/runner-pod/runner-pod.ts";
import { showFinding } from "../values/finding.ts";
import { importArc } from "./import.ts";

const sample = (file, name?) => ({
  file,
  name,
  text: readFileSync(join(import.meta.dirname, "../../test/fixtures/arc", file), "utf8"),
});
const BASE = { githubConfigUrl: "https://github.com/acme", githubConfigSecret: "s", runnerScaleSetName: "p" };
const written = (values) => ({ file: "v.yaml", text: stringify({ ...BASE, ...values }) });
const withRunner = (runner, spec = {}) => ({
  template: { spec: { containers: [{ name: "runner", ...runner }], ...spec } },
});

function run(files, name?) {
  const { values, notes, mistakes } = importArc(files, name);
  if (values) expect(checkValues(values).mistakes).toBeUndefined();
  const text = (findings) => findings.map(showFinding).join("\n");
  return {
    values: values,
    notes: text(notes),
    mistakes: text(mistakes),
    noted: notes.map(({ path }) => path.join(".")),
  };
}

function podOf(values) {
  const setting = { names: namesOf({ name: "b", namespace: "b" }), poolKey: "s", agentIp: "10.0.0.1" };
  return runnerPod(poolsOf(checkValues(values).values)[0], setting, "programs");
}

test("a dind pool keeps every field, with the GPU on the runner's container", () => {
  const { values, notes } = run([sample("gpu-dind.yaml")]);
  const { containers, initContainers, volumes, ...rest } = parse(sample("gpu-dind.yaml").text).template.spec;
  expect(values.github).toEqual({ url: "https://github.com/acme/vision", secretName: "acme-github" });
  expect(values.pools.gpu).toMatchObject({ mode: "dind", runnerGroup: "ml", minRunners: 0, maxRunners: 4 });
  const { spec } = podOf(values);
  expect(spec).toMatchObject(rest);
  expect(spec.initContainers).toContainEqual(initContainers[0]);
  expect(spec.volumes).toContainEqual(volumes[0]);
  expect(spec.containers[0].volumeMounts).toContainEqual(containers[0].volumeMounts[0]);
  expect(spec.containers[0]).toMatchObject({
    image: containers[0].image,
    resources: { requests: { cpu: "6500m", memory: "24Gi" }, limits: { "nvidia.com/gpu": "1" } },
  });
  expect(notes).toContain("create Secret acme-registry there");
});

test("a hook template becomes the workflow pod, and leaves no trace on the runner", () => {
  const { values, notes } = run([sample("hook-template.configmap.yaml"), sample("kubernetes-mode.yaml")]);
  const { proxy, githubServerTLS, template } = parse(sample("kubernetes-mode.yaml").text);
  const workspace = { storageClassName: "fast-ssd", size: "8Gi" };
  expect(values.pools["build-arm"]).toMatchObject({
    mode: "kubernetes",
    arch: "arm64",
    proxy,
    githubServerTLS,
    workspace,
  });
  const pod = podOf(values);
  const plan = JSON.parse(pod.metadata.annotations[ANNOTATION.workflow]);
  expect(values.pools["build-arm"].workflow.resources.requests).toEqual({ cpu: 3, memory: "6Gi" });
  expect(plan.spec).toMatchObject({ serviceAccountName: "deployer", automountServiceAccountToken: true });
  expect([pod.spec.tolerations, plan.spec.tolerations]).toEqual([template.spec.tolerations, template.spec.tolerations]);
  expect(JSON.stringify(values)).not.toMatch(/hook|job-shape/i);
  expect(notes).toContain("kubernetes-mode.yaml:22: listenerTemplate: not needed");
});

test("a hook template that is not given stops the import, and one that nothing uses is named", () => {
  expect(run([sample("kubernetes-mode.yaml")]).mistakes).toContain("kubectl get configmap job-shape -o yaml");
  expect(run([sample("gpu-dind.yaml"), sample("hook-template.configmap.yaml")]).noted).toContain("data.job.yaml");
});

test("what a workflow pod cannot have is moved or named", () => {
  const hook = {
    spec: {
      nodeSelector: { disk: "ssd" },
      containers: [
        { name: "$job", env: [{ name: "A", value: "b" }], resources: { limits: { cpu: 2, "nvidia.com/gpu": 1 } } },
        { name: "$redis", command: ["redis"] },
        { name: "cache", image: "cache:1" },
      ],
    },
  };
  const list = {
    kind: "List",
    items: [{ kind: "ConfigMap", metadata: { name: "m" }, data: { content: stringify(hook) } }],
  };
  const runner = {
    env: [
      { name: "ACTIONS_RUNNER_CONTAINER_HOOKS", value: "/home/runner/k8s/index.js" },
      { name: "ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE", value: "/etc/pod.yaml" },
    ],
    volumeMounts: [
      { name: "t", mountPath: "/etc/pod.yaml", subPath: "pod.yaml" },
      { name: "work", mountPath: "/home/runner/_work" },
    ],
  };
  const claim = {
    accessModes: ["ReadWriteMany"],
    storageClassName: "nfs",
    resources: { requests: { storage: "1Gi" } },
  };
  const volumes = [
    { name: "t", configMap: { name: "m", items: [{ key: "content", path: "pod.yaml" }] } },
    { name: "work", ephemeral: { volumeClaimTemplate: { spec: claim } } },
  ];
  const { values, notes } = run([written(withRunner(runner, { volumes })), { file: "m.yaml", text: stringify(list) }]);
  const required = { name: "ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER", value: "true" };
  expect(values.pools.p).toEqual({
    mode: "kubernetes",
    runner: {
      template: { spec: { nodeSelector: { disk: "ssd" }, containers: [{ name: "runner", env: [required] }] } },
    },
    workflow: {
      resources: { limits: { cpu: 2 } },
      template: { spec: { containers: [{ name: "job", env: [{ name: "A", value: "b" }] }, hook.spec.containers[2]] } },
    },
    workspace: { storageClassName: "nfs", size: "1Gi" },
  });
  for (const word of ["$redis", "nvidia.com/gpu", "nodeSelector: moved", "accessModes", "CONTAINER_HOOKS"]) {
    expect(notes).toContain(word);
  }
});

test("the slips that ARC accepts are named with their fixes", () => {
  const result = run([sample("mistakes.yaml")]);
  expect(result.notes).toMatch(/:4: githubConfigSecret: .*create secret generic small-github/);
  expect(result.notes).toMatch(/:8: template.template: .*nested twice/);
  expect(result.notes).toMatch(/:13: template.template.spec.containers\[0\].limits: .*belongs under resources/);
  expect(JSON.stringify(result)).not.toContain("not-a-real-token");
  const { notes } = run([written({ maxRunner: 3, nodeSelector: { a: "b" }, proxy: { https: { uri: "x" } } })]);
  expect(notes).toMatch(/maxRunner: .*did you mean maxRunners/);
  expect(notes).toMatch(/nodeSelector: .*belongs under template.spec/);
  expect(notes).toMatch(/proxy.https.uri: .*did you mean url/);
});

test("a nameless file asks for a name, and takes one in either way", () => {
  expect(run([sample("windows.yaml")])).toMatchObject({
    values: undefined,
    mistakes: expect.stringContaining("--name"),
  });
  expect(run([sample("windows.yaml")], "win").values.pools.win.os).toBe("windows");
  expect(run([sample("windows.yaml", "win")]).values.pools.win.os).toBe("windows");
});

test("several files become several pools, unless they are given one name", () => {
  const { values } = run([sample("gpu-dind.yaml"), sample("windows.yaml", "win")]);
  expect(Object.keys(values.pools)).toEqual(["gpu", "win"]);
  expect(values.pools.win.github).toEqual({ url: "https://github.com/acme" });
  const more = { file: "more.yaml", name: "win", text: "maxRunners: 7" };
  expect(run([sample("windows.yaml", "win"), more]).values.pools).toMatchObject({
    win: { os: "windows", maxRunners: 7 },
  });
  expect(run([written({}), written({})]).mistakes).toContain("p is taken");
});

test("every other key of both charts is carried over or named", () => {
  const { values, noted, notes } = run([sample("rare-keys.yaml"), sample("controller.yaml")]);
  const controller = parse(sample("controller.yaml").text);
  const { podAnnotations, podLabels, nodeSelector, tolerations, affinity, priorityClassName } = controller;
  const carried = { podAnnotations, podLabels, nodeSelector, tolerations, affinity, priorityClassName };
  expect(values).toMatchObject({
    github: { secretName: "rare-github" },
    pools: {
      rare: {
        mode: "kubernetes",
        labels: ["linux", "large"],
        runner: { template: { metadata: { labels: { cost: "ci" } } } },
      },
    },
    coordinator: { replicas: 3, ...carried },
    imagePullPolicy: "Always",
    imagePullSecrets: [{ name: "mirror" }],
    logLevel: "warn",
  });
  const left = [
    ...Object.keys(controller).filter((key) => !(key in carried) && !/^(replicaCount|image|flags)$/.test(key)),
    ...Object.keys(controller.flags).flatMap((key) => (key === "logLevel" ? [] : `flags.${key}`)),
    ..."image.repository image.tag keyVault listenerMetrics controllerServiceAccount annotations resourceMeta".split(
      " ",
    ),
    "containerMode.kubernetesModeAdditionalRoleRules",
    "template.spec.priorityClassName",
  ];
  expect(noted).toEqual(expect.arrayContaining(left));
  expect(notes).not.toContain("ARC does not read");
});

test("no credential is printed, wherever it was written", () => {
  const token = `ghp_${"x".repeat(30)}hunter2`;
  const env = [
    { name: "NPM_TOKEN", value: "hunter2" },
    { name: "HTTPS_PROXY", value: "http://me:hunter2@proxy" },
    { name: "AWS_WEB_IDENTITY_TOKEN_FILE", value: "/var/token" },
  ];
  const result = run([
    written({
      githubConfigUrl: "https://me:hunter2@github.com/acme",
      githubConfigSecret: token,
      proxy: { https: { url: "http://me:hunter2@proxy:3128" } },
      ...withRunner({ env, args: [`--token=${token}`] }),
    }),
  ]);
  expect(JSON.stringify(result)).not.toContain("hunter2");
  expect(result.values.pools.p.proxy.https.url).toBe("http://proxy:3128");
  const [moved, , kept] = result.values.pools.p.runner.template.spec.containers[0].env;
  expect([moved.valueFrom, kept]).toEqual([{ secretKeyRef: { name: "p-env", key: "NPM_TOKEN" } }, env[2]]);
  for (const text of ["githubConfigSecret:\n  github_app_private_key: |\nhunter2\n", "a: |hunter2\n", "'a' hunter2"]) {
    expect(run([{ file: "v", text }]).mistakes).toMatch(/^v:\d+: (?!.*hunter2)/);
  }
});

test("a hand-made Docker daemon is kept, and gets the Pod Security that it needs", () => {
  const dind = { name: "dind", image: "docker:dind", securityContext: { privileged: true } };
  const { values } = run([written(withRunner({}, { initContainers: [dind] }))]);
  expect(values.jobs).toEqual({ podSecurity: "privileged" });
  expect(values.pools.p).toEqual({ runner: { template: { spec: { initContainers: [dind] } } } });
});

test.each([
  [{ minRunners: 3, maxRunners: 1 }, "v.yaml:4: minRunners: "],
  [{ containerMode: { type: "docker" } }, "containerMode.type: must be one of"],
  [{ containerMode: "dind" }, "containerMode: must be a map"],
  [withRunner({ env: [{ name: "A", value: 1 }] }), "env[0].value: expected string, received number; put it in quotes"],
  [{ githubConfigUrl: "github.com" }, "v.yaml:1: githubConfigUrl: "],
  [{ scaleset: { name: "a" } }, "experimental charts"],
])("%j gives no values, and says where", (given, expected) => {
  expect(run([written(given)])).toMatchObject({ values: undefined, mistakes: expect.stringContaining(expected) });
});
