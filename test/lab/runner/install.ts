// Usage: node install.ts DIR
// Lays the runner stand-in out in DIR like the official image's /home/runner. The caller supplies DIR/externals.
// At run time it needs bash, and uses mkfifo where there is one.
import { chmod, copyFile, mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { build } from "esbuild";

const LISTENER = `#!/bin/sh
case $0 in */*) bin=\${0%/*} ;; *) bin=. ;; esac
exec "$bin/../externals/node20/bin/node" "$bin/listener.cjs" "$@"
`;

export async function installRunner(directory: string): Promise<void> {
  await mkdir(join(directory, "bin"), { recursive: true });
  await build({
    entryPoints: [join(import.meta.dirname, "listener.ts")],
    outfile: join(directory, "bin/listener.cjs"),
    bundle: true,
    platform: "node",
    target: "node20",
    format: "cjs",
    external: ["bufferutil", "utf-8-validate"],
    logLevel: "warning",
  });
  await writeFile(join(directory, "bin/Runner.Listener"), LISTENER);
  const scripts = ["run.sh", "run-helper.sh.template"];
  for (const name of scripts) await copyFile(join(import.meta.dirname, name), join(directory, name));
  for (const name of [...scripts, "bin/Runner.Listener"]) await chmod(join(directory, name), 0o755);
}

if (import.meta.main) {
  const directory = process.argv[2];
  if (!directory) {
    console.error("usage: install.ts DIR");
    process.exit(2);
  }
  await installRunner(directory);
}
