// Bundles the programs into dist/, so that an image needs no node_modules.
import { writeFile } from "node:fs/promises";
import { type BuildOptions, build } from "esbuild";

const common: BuildOptions = {
  bundle: true,
  platform: "node",
  logLevel: "warning",
  legalComments: "linked",
  minifyWhitespace: true,
  minifySyntax: true,
};

await Promise.all([
  build({
    ...common,
    entryPoints: { "agent/main": "agent/main.ts", "coordinator/main": "coordinator/main.ts" },
    outdir: "dist",
    format: "esm",
    target: "node24",
    // Bundled CommonJS packages expect `require`.
    banner: {
      js: 'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);',
    },
  }),
  // These run on the runner image's own Node. The coordinator publishes them, since it shapes the pods that mount them.
  build({
    ...common,
    entryPoints: {
      supervisor: "agent/inpod/supervisor/main.ts",
      hook: "agent/inpod/hook/main.ts",
      forwarder: "agent/inpod/forwarder/main.ts",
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
