import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { ROOT, run } from "../test/lab/admin.ts";

test("the packed command works outside the checkout, and the packed chart takes what it imports", async () => {
  const folder = mkdtempSync(join(tmpdir(), "berth-pack-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const [{ filename, version }] = JSON.parse(await run("npm", ["pack", ROOT, "--json", "--pack-destination", folder]));
  const installed = join(folder, "berth");
  mkdirSync(installed);
  await run("tar", ["-xzf", join(folder, filename), "-C", installed, "--strip-components=1"]);
  const { bin } = JSON.parse(await run("cat", [join(installed, "package.json")]));
  const berth = (args, input?) => run(join(installed, bin.berth), args, { input });

  expect(await berth(["--version"])).toBe(`${version}\n`);
  const values = await berth(["import-arc", join(ROOT, "test/fixtures/arc/gpu-dind.yaml")]);
  expect(await berth(["validate", "-"], values)).toBe("valid, with 1 pool: gpu\n");
  for (const command of ["status", "doctor", "drain"]) {
    await expect(berth([command, "--kubeconfig", join(folder, "none")])).rejects.toThrow("cannot read the kubeconfig");
  }

  const packaged = await run("helm", ["package", join(installed, "deploy/helm/berth"), "-d", folder]);
  const chart = packaged.trim().split(": ").at(-1);
  expect(await run("helm", ["template", "berth", chart, "-f", "-"], { input: values })).toContain("runner-cuda:12");
});
