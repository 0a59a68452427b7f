import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import { CHART, ROOT, run } from "../lab/admin.ts";

const workflow = (name: string) => join(ROOT, ".github/workflows", `${name}.yaml`);
const read = (path: string) => readFileSync(path, "utf8");
const release = parse(read(workflow("release")));
const { version } = JSON.parse(read(join(ROOT, "package.json")));

const checkout = mkdtempSync(join(tmpdir(), "berth-release-"));
cpSync(CHART, join(checkout, "deploy/helm/berth"), { recursive: true });
cpSync(join(ROOT, "package.json"), join(checkout, "package.json"));
afterAll(() => rmSync(checkout, { recursive: true }));

/** Runs a step of the release in a copy of the checkout, and returns its outputs. */
async function step(job: string, id: string, env: Record<string, string>) {
  const script = release.jobs[job].steps.find((each) => each.id === id).run;
  const GITHUB_OUTPUT = join(checkout, "output");
  writeFileSync(GITHUB_OUTPUT, "");
  await run("env", ["-C", checkout, "bash", "-e", "-c", script], { env: { ...release.env, GITHUB_OUTPUT, ...env } });
  return Object.fromEntries(
    read(GITHUB_OUTPUT)
      .split("\n")
      .map((line) => line.split("=")),
  );
}

test("actionlint accepts the workflows", async () => {
  const actionlint = join(ROOT, ".toolchain/checks/bin/actionlint");
  const findings = await run(actionlint, [workflow("ci"), workflow("release")]).catch((error) => error.stdout || error);
  expect(findings).toBe("");
});

test("the released chart names exactly the images that the release builds", async () => {
  const names = await step("names", "names", { GITHUB_REF_NAME: `v${version}`, GITHUB_REPOSITORY_OWNER: "Acme" });
  await step("chart", "package", { VERSION: names.version, PREFIX: names.prefix });
  const values = {
    github: { url: "https://github.com/acme", secretName: "berth-github" },
    pools: { windows: { os: "windows", runner: { image: "runner:windows" } } },
  };
  const chart = join(checkout, `berth-${version}.tgz`);
  const manifests = await run("helm", ["template", "berth", chart, "-f", "-"], { input: JSON.stringify(values) });
  const named = parseAllDocuments(manifests).flatMap((each) => each.toJS()?.spec?.template?.spec.containers ?? []);

  const { strategy, steps } = release.jobs.images;
  const { tags } = steps.at(-1).with;
  const built = strategy.matrix.include.map((matrix) =>
    tags.replaceAll(/\$\{\{ \S*\.(\w+) \}\}/g, (_, key) => ({ ...names, ...matrix })[key]),
  );
  expect(new Set(named.map(({ image }) => image))).toEqual(new Set(built));
  expect(built).toContain(`${release.env.REGISTRY}/acme/berth-agent:${version}-windows`);
  for (const { program, target } of strategy.matrix.include.filter((each) => each.target))
    expect(read(join(ROOT, `Dockerfile.${program}`))).toMatch(new RegExp(`^FROM .* AS ${target}$`, "m"));
});

test("a tag that is not the package's version releases nothing", async () => {
  await expect(step("names", "names", { GITHUB_REF_NAME: `v${version}-other` })).rejects.toMatchObject({
    stdout: expect.stringContaining(`package.json has the version ${version}`),
  });
});
