import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { showFinding } from "./finding.ts";
import { readText } from "./read.ts";
import { validate } from "./validate.ts";

const GITHUB = "github: { url: https://github.com/acme, secretName: s }\n";
const mistakes = (...texts) =>
  validate(texts.map((text, index) => ({ file: `${index + 1}.yaml`, text }))).mistakes.map(showFinding);
const inPool = (text) =>
  mistakes(
    `${GITHUB}pools:\n  a:\n${text
      .split("\n")
      .map((line) => `    ${line}`)
      .join("\n")}`,
  );

const EXAMPLES = join(import.meta.dirname, "../../deploy/examples");
test.each(readdirSync(EXAMPLES))("the example %s is valid", (file) => {
  const { pools, mistakes } = validate([{ file, text: readFileSync(join(EXAMPLES, file), "utf8") }]);
  expect(mistakes).toEqual([]);
  expect(pools).not.toEqual([]);
});

test.each([
  ["maxRuners: 3", "1.yaml:4: pools.a.maxRuners: unknown key; did you mean maxRunners?"],
  ["min_runners: 3", "did you mean minRunners?"],
  ["runner:\n  limits: { cpu: 1 }", "1.yaml:5: pools.a.runner.limits: unknown key; it belongs under resources"],
  ["runner:\n  resources:\n    cpu: 1", "it belongs under requests or limits"],
  ["nodeSelector: { a: b }", "it belongs under runner.template.spec"],
  ["runner:\n  minRunners: 1", "it is indented too far, and belongs beside runner"],
  ["runner:\n  template:\n    template: {}", "template is nested twice"],
  ["mode: kubernets", "did you mean kubernetes?"],
  ['maxRunners: "3"', "remove the quotes"],
  ["labels: large", "start each entry with a dash"],
  ["labels:\n- a\n- yes", "1.yaml:6: pools.a.labels[1]: expected string, received boolean; put it in quotes"],
  ["runner: { resources: { requests: { memory: 4GB } } }", "did you mean 4Gi?"],
  ["runner:", "1.yaml:4: pools.a.runner: has no value"],
  ["schedules:\n- cron: '* * * * *'", "1.yaml:5: pools.a.schedules[0].timeZone: is required"],
  ["maxRunners: 1\nminRunners: 2", "1.yaml:5: pools.a.minRunners: 2 is above maxRunners"],
  ["mode: dind\nmode: plain", "1.yaml:5: this key is given twice"],
  ["labels: [“large”]", "1.yaml:4: YAML takes a typographic quote"],
  ["mode:\u00a0dind\nos: linux", "no-break space"],
  ["mode: dind\r    os: linus", "1.yaml:5: pools.a.os: "],
  ["runner: *missing", "not valid YAML"],
])("%j is named with its place and fix", (text, expected) => {
  expect(inPool(text)).toEqual([expect.stringContaining(expected)]);
});

test("files merge as Helm merges them, and a mistake is placed in the file that wins", () => {
  const base = `${GITHUB}pools:\n  a: { minRunners: 5, maxRunners: 2, labels: [7] }`;
  expect(mistakes(base, "pools: { a: { maxRunners: 9, labels: [x] } }")).toEqual([]);
  expect(mistakes(base, "pools:\n  a:\n    labels: []\n    minRunners: 4")).toEqual([
    "2.yaml:4: pools.a.minRunners: 4 is above maxRunners, 2",
  ]);
});

test("YAML is read as Helm reads it", () => {
  const text = `${GITHUB}---\npools:\n  a: &a { adopt: yes, labels: [2024-01-01, 1:30] }\n  b: { <<: *a }`;
  expect(validate([{ file: "a", text }])).toEqual({ pools: ["a", "b"], mistakes: [] });
  expect(mistakes(`${GITHUB}pools:\n  24.10: {}`)).toEqual([
    "1.yaml:3: Helm reads the key 24.10 as 24.1; put it in quotes",
  ]);
});

test("a file that PowerShell wrote is read", async () => {
  const folder = mkdtempSync(join(tmpdir(), "berth-values-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, "a.yaml"), `\ufeff${GITHUB}pools:\n  a: {}\n`.replaceAll("\n", "\r\n"), "utf16le");
  expect(validate([await readText(join(folder, "a.yaml"))])).toEqual({ pools: ["a"], mistakes: [] });
});
