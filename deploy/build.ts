// Builds the programs into dist/, or with the argument `cli` the command.
import { rm, writeFile } from "node:fs/promises";
import { build } from "esbuild";
import { BUNDLES } from "./bundles.ts";

const MODULE_TYPES = { agent: "module", coordinator: "module", "coordinator/inpod": "commonjs" };

async function buildPrograms(): Promise<void> {
  await Promise.all([build(BUNDLES.programs), build(BUNDLES.inPod)]);
  for (const [folder, type] of Object.entries(MODULE_TYPES)) {
    await writeFile(`dist/${folder}/package.json`, JSON.stringify({ type }));
  }
}

async function buildCommand(): Promise<void> {
  await rm("dist/cli", { recursive: true, force: true });
  await build(BUNDLES.command);
}

await (process.argv[2] === "cli" ? buildCommand() : buildPrograms());
