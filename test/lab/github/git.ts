// Git repositories, which a job reads with its token: over smart HTTP, or as a tarball if its image has no git.
import { execFile, execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { type Context, Hono } from "hono";
import { auth } from "hono/utils/basic-auth";
import type { Job } from "./job.ts";

/** The entries of the `github` context that tell actions/checkout what to fetch. */
export interface Head {
  ref: string;
  sha: string;
}

const run = promisify(execFile);
/** The user's own settings, such as signed commits or hooks, have no place in a server. */
const ENV = { ...process.env, GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_NOSYSTEM: "1" };
const BINARY = { encoding: "buffer", maxBuffer: Number.POSITIVE_INFINITY } as const;

function git(folder: string, ...args: string[]): string {
  return execFileSync("git", ["-C", folder, ...args], { env: ENV, encoding: "utf8", stdio: "pipe" }).trim();
}

function commitFiles(folder: string, files: Record<string, string>): void {
  git(folder, "init", "--initial-branch=main");
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
  git(folder, "add", "--all", "--force");
  git(folder, "-c", "user.name=Lab", "-c", "user.email=lab@lab.test", "commit", "--allow-empty", "-m", "Add files");
}

function headOf(checkout: string): Head {
  try {
    const [sha = "", ref = ""] = git(checkout, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD").split("\n");
    return { sha, ref: ref === "HEAD" ? "refs/heads/detached" : ref };
  } catch (cause) {
    const reason = String((cause as { stderr?: string }).stderr ?? cause).split("\n")[0];
    throw new Error(`${checkout} is not a Git checkout with a commit (${reason})`, { cause });
  }
}

/** Runs `git http-backend`, which is a CGI program. */
async function serveSmartHttp(call: Context, folder: string, path: string): Promise<Response> {
  const request = Buffer.from(await call.req.arrayBuffer());
  const env = {
    ...ENV,
    GIT_PROJECT_ROOT: folder,
    GIT_HTTP_EXPORT_ALL: "1",
    GIT_PROTOCOL: call.req.header("git-protocol"),
    REQUEST_METHOD: call.req.method,
    PATH_INFO: path,
    QUERY_STRING: new URL(call.req.url).search.slice(1),
    CONTENT_TYPE: call.req.header("content-type"),
    HTTP_CONTENT_ENCODING: call.req.header("content-encoding"),
  };
  const backend = run("git", ["http-backend"], { ...BINARY, env });
  // The backend may exit without reading. What it had to say is in its output, whatever its exit code.
  backend.child.stdin?.on("error", () => {}).end(request);
  const { stdout } = await backend.catch((error: { stdout: Buffer }) => error);
  const headersEnd = stdout.indexOf("\r\n\r\n");
  const lines = stdout.toString("latin1", 0, headersEnd).split("\r\n");
  const { Status = "200", ...headers } = Object.fromEntries(lines.map((line) => line.split(": ")));
  return new Response(stdout.subarray(headersEnd + 4), { status: Number.parseInt(Status), headers });
}

export class Repositories {
  /** Bare repositories, by `owner/name` in lower case. */
  readonly #folders = new Map<string, string>();

  /**
   * `source` is the files of one commit on `main`, or the path of a checkout, whose branches and tags are copied.
   * Adding a name again keeps the earlier commits, which a running job may still fetch.
   */
  add(name: string, source: string | Record<string, string>): Head {
    if (typeof source === "string") return this.#copy(name.toLowerCase(), resolve(source));
    const checkout = mkdtempSync(join(tmpdir(), "berth-checkout-"));
    try {
      commitFiles(checkout, source);
      return this.add(name, checkout);
    } finally {
      rmSync(checkout, { recursive: true });
    }
  }

  /** `jobOf` finds the running job that has this `GITHUB_TOKEN`. A job can read its own repository only. */
  routes(jobOf: (token: string) => Job | undefined): Hono {
    const guarded = (serve: (call: Context, folder: string) => Promise<Response>) => async (call: Context) => {
      const token = auth(call.req.raw)?.password ?? call.req.header("authorization")?.split(" ")[1];
      const job = jobOf(token ?? "");
      if (!job) return call.text("Bad credentials", 401, { "www-authenticate": 'Basic realm="GitHub"' });
      const name = `${call.req.param("owner")}/${call.req.param("name")}`.replace(/\.git$/, "").toLowerCase();
      const folder = this.#folders.get(name);
      if (!folder || job.run.repository.toLowerCase() !== name) return call.text("Repository not found.", 404);
      return serve(call, folder);
    };
    const smart = (path: string) => guarded((call, folder) => serveSmartHttp(call, folder, path));
    const tarball = guarded(async (call, folder) => {
      const archive = ["archive", "--format=tar.gz", "--prefix=top/", "--end-of-options", call.req.param("ref") ?? ""];
      return run("git", ["-C", folder, ...archive], { ...BINARY, env: ENV }).then(
        ({ stdout }) => new Response(stdout, { headers: { "content-type": "application/gzip" } }),
        () => call.text("No such ref.", 404),
      );
    });
    return new Hono()
      .get("/:owner/:name/info/refs", smart("/info/refs"))
      .post("/:owner/:name/git-upload-pack", smart("/git-upload-pack"))
      .get("/api/v3/repos/:owner/:name/tarball/:ref{.+}", tarball);
  }

  close(): void {
    for (const folder of this.#folders.values()) rmSync(folder, { recursive: true, force: true });
  }

  #copy(name: string, checkout: string): Head {
    const head = headOf(checkout);
    const folder = this.#folders.get(name) ?? mkdtempSync(join(tmpdir(), "berth-repository-"));
    this.#folders.set(name, folder);
    git(folder, "init", "--bare");
    git(folder, "config", "uploadpack.allowAnySHA1InWant", "true");
    git(folder, "config", "uploadpack.allowFilter", "true");
    const source = git(checkout, "rev-parse", "--absolute-git-dir");
    git(
      folder,
      "fetch",
      "--prune",
      "--update-shallow",
      source,
      "HEAD",
      "+refs/heads/*:refs/heads/*",
      "+refs/tags/*:refs/tags/*",
    );
    git(folder, "update-ref", head.ref, head.sha);
    git(folder, "symbolic-ref", "HEAD", head.ref);
    return head;
  }
}
