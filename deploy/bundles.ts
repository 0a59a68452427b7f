// What esbuild bundles. Each bundle holds its libraries, so nothing needs node_modules to run.
import type { BuildOptions } from "esbuild";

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

export const BUNDLES = {
  programs: {
    ...modern,
    entryPoints: { "agent/main": "agent/main.ts", "coordinator/main": "coordinator/main.ts" },
    outdir: "dist",
  },
  // These run on the runner image's own Node. They ship in the coordinator's image, which publishes them for job pods.
  inPod: {
    ...common,
    entryPoints: {
      supervisor: "inpod/supervisor/main.ts",
      forwarder: "inpod/network/forwarder.ts",
      resolver: "inpod/network/resolver.ts",
    },
    outdir: "dist/coordinator/inpod",
    format: "cjs",
    target: "node20",
    define: { "process.env.WS_NO_BUFFER_UTIL": '"1"', "process.env.WS_NO_UTF_8_VALIDATE": '"1"' },
  },
  // Node runs no TypeScript from an installed package. Split into chunks, each subcommand loads only what it uses.
  command: { ...modern, entryPoints: { berth: "cli/main.ts" }, outdir: "dist/cli", splitting: true },
} satisfies Record<string, BuildOptions>;
