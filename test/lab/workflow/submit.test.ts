import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { submit } from "./submit.ts";

/** What the command prints or throws, for a workflow that never gets as far as queueing a job. */
async function outputOf(workflow, ...args) {
  const folder = mkdtempSync(join(tmpdir(), "berth-submit-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const file = join(folder, "ci.yml");
  writeFileSync(file, workflow);
  const lines = [];
  const surroundings = { print: (line) => lines.push(line), interrupt: new AbortController().signal };
  await submit([file, ...args], surroundings).catch((error) => lines.push(error.message));
  return lines.join("\n");
}

const SKIPPED = "jobs:\n  sesame: { if: false, runs-on: x, steps: [{ run: x }] }";

test("each line of a secret is masked in the command's own lines and errors", async () => {
  expect(await outputOf(SKIPPED, "--secret", "A=open\r\n sesame\n", "--secret", "B=")).toBe("***: skipped");
  expect(await outputOf("sesame: 1", "--secret=A=sesame")).toContain("ci.yml:1: Unexpected value '***'");
});

test("a file in UTF-16 reads like one in UTF-8", async () => {
  expect(await outputOf(Buffer.from(`\uFEFF${SKIPPED}`, "utf16le"))).toBe("sesame: skipped");
});

test.each([
  [["--secret", "sesame"], "--secret takes NAME=VALUE"],
  [["--secret", "A=open", "sesame"], "expected one workflow file"],
  [["--secret", "A=open", "--sesame"], "an option is unknown"],
])("the mistyped arguments %j are refused without being quoted", async (args, message) => {
  const output = await outputOf(SKIPPED, ...args);
  expect(output).toContain(message);
  expect(output).not.toContain("sesame");
});
