// Bundles into dist/ the programs, so that an image needs no node_modules, or with the argument `cli` the command.
import { rm, writeFile } from "node:fs/promises";
import { type BuildOptions, build } from "esbuild";

const common: BuildOptions = {
  bundle: true,
  platform: "node",
  logLevel: "warning",
  legalComments: "linked",
  minifyWhitespace: true,
  minifySyntax: true,
};

const modern: BuildOptions = {
  ...common,
  format: "esm",
  target: "node24",
  // Bundled CommonJS packages expect `require`.
  banner: {
    js: 'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);',
  },
};

async function buildPrograms(): Promise<void> {
  await Promise.all([
    build({
      ...modern,
      entryPoints: { "agent/main": "agent/main.ts", "coordinator/main": "coordinator/main.ts" },
      outdir: "dist",
    }),
    // These run on the runner image's own Node. The coordinator publishes them, since it shapes the pods that mount them.
    build({
      ...common,
      entryPoints: {
        supervisor: "inpod/supervisor/main.ts",
        hook: "inpod/hook/main.ts",
        forwarder: "inpod/forwarder/main.ts",
      },
      outdir: "dist/coordinator/inpod",
      format: "cjs",
      target: "node20",
      define: { "process.env.WS_NO_BUFFER_UTIL": '"1"', "process.env.WS_NO_UTF_8_VALIDATE": '"1"' },
    }),
  ]);

  for (const [folder, type] of [
    ["agent", "module"],
    ["coordinator", "module"],
    ["coordinator/inpod", "commonjs"],
  ]) {
    await writeFile(`dist/${folder}/package.json`, JSON.stringify({ type }));
  }
}

/**
 * Node runs no TypeScript from an installed package. Every library is bundled, so the package has only development
 * dependencies. In chunks, each command loads only what it uses.
 */
async function buildCommand(): Promise<void> {
  await rm("dist/cli", { recursive: true, force: true });
  await build({
    ...modern,
    entryPoints: { berth: "cli/main.ts" },
    outdir: "dist/cli",
    splitting: true,
  });
}

await (process.argv[2] === "cli" ? buildCommand() : buildPrograms());
