import { expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { readConfig } from "../../shared/config/read.ts";
import { CHART, run } from "../../test/lab/admin.ts";

const BASE = "github: { url: https://github.com/acme, secretName: s }\n";

async function render(values: string): Promise<any[]> {
  const text = await run("helm", ["template", "berth", CHART, "-n", "berth", "-f", "-"], { input: values });
  return parseAllDocuments(text)
    .map((document) => document.toJS())
    .filter(Boolean);
}

test("the coordinator reads the values that Helm was given, from a file with a BOM and CRLF too", async () => {
  const objects = await render(
    `\uFEFF${BASE}pools:\n  a:\n    labels: ["{{ x }}", "a: b"]\n    maxRunners: 10000\n`.replaceAll("\n", "\r\n"),
  );
  const { data } = objects.find(({ metadata }) => metadata.name === "berth-config");
  expect(readConfig(data["values.yaml"]).values).toMatchObject({
    jobs: { priority: 1_000_000 },
    pools: { a: { labels: ["{{ x }}", "a: b"], maxRunners: 10_000 } },
  });
  expect(JSON.stringify(objects)).not.toMatch(
    /CustomResourceDefinition|finalizers|WebhookConfiguration|hostPath|pods\/exec/,
  );
});

test.for([
  ["pools: { a: { maxRunner: 1 } }", /\/pools\/a.*maxRunner/],
  ["pools: { a: { runner: {}, image: x } }", /\/pools\/a.*image/],
  ["pool: { a: {} }", /pool/],
  ["pools: { a: { minRunners: 2, maxRunners: 1 } }", /pools.a.minRunners/],
] as const)("Helm refuses %s with its path", async ([values, message]) => {
  await expect(render(BASE + values)).rejects.toThrow(message);
});

test.for([
  ["{ mode: kubernetes }", "baseline"],
  ["{ mode: dind }", "privileged"],
  ["{ mode: kubernetes, workspace: { type: node } }", "privileged"],
])("the pool %s runs under %s Pod Security", async ([pool, level]) => {
  const { metadata } = (await render(`${BASE}pools: { plain: {}, a: ${pool} }`)).find(
    ({ kind }) => kind === "Namespace",
  );
  expect(metadata.labels["pod-security.kubernetes.io/enforce"]).toBe(level);
});
