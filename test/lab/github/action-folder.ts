// Actions that the stand-in serves from FOLDER/OWNER/REPOSITORY, whatever ref a step asks for.
import { execFile } from "node:child_process";
import { globSync, realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { promisify } from "node:util";

/** A gzipped tar with one top folder, as GitHub and nodejs.org both serve. */
export async function packFolder(folder: string): Promise<Buffer> {
  const real = realpathSync(folder);
  const args = ["-c", "-I", "gzip -1", "--exclude=.git", "-C", dirname(real), "--", basename(real)];
  const { stdout } = await promisify(execFile)("tar", args, {
    encoding: "buffer",
    maxBuffer: Number.POSITIVE_INFINITY,
  });
  return stdout;
}

/** The folder of `owner/repo@ref`, if `root` has one. GitHub ignores the case of names. */
export function findActionFolder(root: string, uses: string): string | undefined {
  const wanted = uses.split("@")[0]?.toLowerCase();
  const found = globSync("*/*", { cwd: root }).find((path) => path.toLowerCase() === wanted);
  return found && join(root, found);
}
