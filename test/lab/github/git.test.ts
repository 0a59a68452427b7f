import { execFile } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { gunzipSync } from "node:zlib";
import { serve } from "@hono/node-server";
import { expect, onTestFinished, test } from "vitest";
import { Repositories } from "./git.ts";

async function setUp() {
  const repositories = new Repositories();
  const jobs = { own: { run: { repository: "acme/app" } }, other: { run: { repository: "acme/other" } } };
  const { fetch } = repositories.routes((token) => jobs[token]);
  const server = serve({ fetch, hostname: "127.0.0.1", port: 0, overrideGlobalObjects: false });
  await once(server, "listening");
  const folder = mkdtempSync(join(tmpdir(), "berth-git-test-"));
  onTestFinished(() => {
    server.close();
    repositories.close();
    rmSync(folder, { recursive: true });
  });
  const env = { PATH: process.env.PATH, GIT_TERMINAL_PROMPT: "0" };
  const git = async (...args) => (await promisify(execFile)("git", args, { cwd: folder, env })).stdout.trim();
  const host = `127.0.0.1:${server.address().port}`;
  const clone = (token, into) => git("clone", "--depth=1", `http://x-access-token:${token}@${host}/acme/app`, into);
  return { repositories, folder, git, clone, host };
}

test("only a job of the repository can clone it, or get its tarball", async () => {
  const { repositories, folder, git, clone, host } = await setUp();
  const { ref, sha } = repositories.add("Acme/App", { "src/a.txt": "hello" });
  await clone("own", "a");
  expect([ref, sha]).toEqual(["refs/heads/main", await git("-C", "a", "rev-parse", "HEAD")]);
  expect(readFileSync(join(folder, "a/src/a.txt"), "utf8")).toBe("hello");
  await expect(clone("other", "b")).rejects.toThrow("not found");
  await expect(clone("stale", "b")).rejects.toThrow("Authentication failed");
  const tarball = await fetch(`http://${host}/api/v3/repos/acme/app/tarball/${sha}`, {
    headers: { authorization: "token own" },
  });
  expect(tarball.headers.get("content-type")).toBe("application/gzip");
  expect(gunzipSync(await tarball.arrayBuffer()).toString()).toContain("top/src/a.txt");
});

test("a checkout is served at its own branch and commit, even a shallow or detached one", async () => {
  const { repositories, folder, git, clone } = await setUp();
  const { sha } = repositories.add("acme/app", { a: "1" });
  await clone("own", "mine");
  await git("-C", "mine", "switch", "-c", "topic");
  expect(repositories.add("acme/app", join(folder, "mine"))).toEqual({ ref: "refs/heads/topic", sha });
  await git("-C", "mine", "switch", "--detach");
  expect(repositories.add("acme/app", join(folder, "mine"))).toEqual({ ref: "refs/heads/detached", sha });
  await clone("own", "again");
  expect(await git("-C", "again", "rev-parse", "HEAD")).toBe(sha);
  expect(() => repositories.add("acme/app", folder)).toThrow(`${folder} is not a Git checkout with a commit`);
});
