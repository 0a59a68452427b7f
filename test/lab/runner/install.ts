// Usage: node install.ts DIR
// Lays the runner stand-in out in DIR like the official image's /home/runner. The caller supplies DIR/externals.
// At run time it needs bash and tar, and uses mkfifo where there is one.
import { chmod, copyFile, mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { build } from "esbuild";

const PROGRAMS = { "Runner.Listener": "listener", "Runner.Worker": "worker" };

const launcher = (program: string) => `#!/bin/sh
case $0 in */*) bin=\${0%/*} ;; *) bin=. ;; esac
exec "$bin/../externals/node20/bin/node" "$bin/${program}.cjs" "$@"
`;

export async function installRunner(directory: string): Promise<void> {
  await mkdir(join(directory, "bin"), { recursive: true });
  await build({
    entryPoints: Object.values(PROGRAMS).map((program) => join(import.meta.dirname, `${program}.ts`)),
    outdir: join(directory, "bin"),
    outExtension: { ".js": ".cjs" },
    bundle: true,
    platform: "node",
    target: "node20",
    format: "cjs",
    external: ["bufferutil", "utf-8-validate"],
    logLevel: "warning",
  });
  for (const [name, program] of Object.entries(PROGRAMS)) {
    await writeFile(join(directory, "bin", name), launcher(program));
    await chmod(join(directory, "bin", name), 0o755);
  }
  for (const name of ["run.sh", "run-helper.sh.template"]) {
    await copyFile(join(import.meta.dirname, name), join(directory, name));
    await chmod(join(directory, name), 0o755);
  }
}

if (import.meta.main) {
  const directory = process.argv[2];
  if (!directory) {
    console.error("usage: install.ts DIR");
    process.exit(2);
  }
  await installRunner(directory);
}
