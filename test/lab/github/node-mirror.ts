// The part of nodejs.org that actions/setup-node reads, with the runner's own Node binaries as its releases.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Hono } from "hono";
import { packFolder } from "./action-folder.ts";

/** Under the stand-in's URL, this is the action's input `mirror`. */
export const NODE_MIRROR = "/_node";

const EXTERNALS = join(import.meta.dirname, "../../../.toolchain/externals");

function releases(): { version: string; folder: string }[] {
  return readdirSync(EXTERNALS)
    .toReversed()
    .map((name) => join(EXTERNALS, name))
    .map((folder) => ({ folder, version: `v${readFileSync(join(folder, "version"), "utf8").trim()}` }));
}

export function nodeMirrorRoutes(): Hono {
  // Packing one takes seconds.
  const tarballs = new Map<string, Promise<Buffer>>();
  return new Hono()
    .basePath(`${NODE_MIRROR}/dist`)
    .get("/index.json", (call) => call.json(releases().map(({ version }) => ({ version, files: ["linux-x64"] }))))
    .get("/:version/:file", async (call) => {
      const release = releases().find(({ version }) => call.req.param("file") === `node-${version}-linux-x64.tar.gz`);
      if (!release) return call.notFound();
      const tarball = tarballs.get(release.version) ?? packFolder(release.folder);
      tarballs.set(release.version, tarball);
      return new Response(await tarball);
    });
}
