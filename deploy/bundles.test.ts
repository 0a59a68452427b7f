import { readFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { ROOT } from "../test/lab/admin.ts";
import { BUNDLES } from "./bundles.ts";

const packageOf = (path) => /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path)?.[1];
const readJson = (name) => JSON.parse(readFileSync(join(ROOT, name), "utf8"));

const builds = await Promise.all(
  Object.values(BUNDLES).map((options) => build({ ...options, absWorkingDir: ROOT, metafile: true, write: false })),
);
const inputs = builds.flatMap(({ metafile }) => Object.entries(metafile.inputs));

test("the dependencies in package.json are exactly the packages that the bundled source imports", () => {
  const ours = inputs.filter(([path]) => !packageOf(path));
  const imported = ours.flatMap(([, { imports }]) => imports.flatMap(({ path }) => packageOf(path) ?? []));
  expect(Object.keys(readJson("package.json").dependencies).sort()).toEqual([...new Set(imported)].sort());
});

test("an audit that leaves out development packages still sees every package in the bundles", () => {
  const locked = Object.entries<any>(readJson("package-lock.json").packages);
  const audited = new Set(locked.filter(([, { dev }]) => !dev).map(([path]) => packageOf(path)));
  const bundled = new Set(inputs.flatMap(([path]) => packageOf(path) ?? []));
  expect(bundled.size).toBeGreaterThan(0);
  expect([...bundled.difference(audited)]).toEqual([]);
});
