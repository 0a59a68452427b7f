import { expect, test } from "vitest";
import { poolsOf, valuesSchema } from "../config/schema.ts";
import { namesOf } from "../config/release.ts";
import { podRoom } from "../pods/room.ts";
import { runnerPod } from "./runner-pod.ts";

function podOf(pool: object): any {
  const [parsed] = poolsOf(
    valuesSchema.parse({ github: { url: "https://github.com/acme", secretName: "s" }, pools: { a: pool } }),
  );
  return runnerPod(
    parsed,
    { names: namesOf({ name: "berth", namespace: "berth" }), poolKey: "key", agentIp: "fd00::1" },
    "programs",
  );
}
const supervision = (pod: any) =>
  JSON.parse(pod.spec.containers[0].env.find(({ name }: any) => name === "BERTH_SUPERVISION").value);

test("a runner pod requests the whole berth, the workflow's sidecars included, whatever its init containers ask", () => {
  const helper = (cpu: number) => ({ name: "helper", image: "i", resources: { requests: { cpu } } });
  const workflow = {
    resources: { requests: { cpu: 2 }, limits: { memory: "6Gi" } },
    template: { spec: { containers: [helper(1)] } },
  };
  const pod = podOf({
    mode: "kubernetes",
    workflow,
    runner: { template: { spec: { initContainers: [helper(0.05)] } } },
  });
  expect(podRoom(pod)).toEqual({ cpu: 3100, memory: 6.25 * 2 ** 30, pods: 2 });
  expect(pod.spec.initContainers.map(({ name }: any) => name)).toEqual(["room", "helper"]);
});

test("the workflow pod inherits the runner's tolerations and pull secrets, beside its own", () => {
  const part = (name: string) => ({
    template: { spec: { tolerations: [{ key: name }], imagePullSecrets: [{ name }] } },
  });
  const plan = JSON.parse(
    podOf({ mode: "kubernetes", runner: part("r"), workflow: part("w") }).metadata.annotations["berth.dev/workflow"],
  );
  expect(plan.spec).toMatchObject({
    tolerations: [{ key: "r" }, { key: "w" }],
    imagePullSecrets: [{ name: "r" }, { name: "w" }],
  });
});

test("a default request never passes a limit, and a GPU gets the limit that Kubernetes demands", () => {
  const { resources } = podOf({
    runner: { resources: { requests: { "nvidia.com/gpu": 1 }, limits: { memory: "200Mi" } } },
  }).spec.containers[0];
  expect(resources).toEqual({
    requests: { cpu: "500m", memory: "200Mi", "nvidia.com/gpu": "1" },
    limits: { memory: "200Mi", "nvidia.com/gpu": "1" },
  });
});

test("a Windows runner pod has no POSIX path, shell or security field", () => {
  const pod = podOf({ os: "windows", workspace: { type: "claim" }, runner: { image: "w" } });
  expect(pod.spec.containers[0].command[0]).toBe("C:\\actions-runner\\externals\\node20\\bin\\node.exe");
  expect(pod.spec.containers[0].args).toEqual(["cmd.exe", "/c", "C:\\actions-runner\\run.cmd"]);
  expect(supervision(pod)).toMatchObject({ directory: "C:\\berth", agent: { address: "[fd00::1]:8443" } });
  expect(JSON.stringify(pod)).not.toMatch(/securityContext|"\/\w\w/);
});
