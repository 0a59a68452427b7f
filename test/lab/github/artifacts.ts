// The artifact service that actions/upload-artifact calls, and the part of Azure's blob storage that it uploads to.
import { createHash, randomUUID } from "node:crypto";
import { type Context, Hono } from "hono";
import type { Job } from "./job.ts";

const SERVICE = "/twirp/github.actions.results.api.v1.ArtifactService";
/** Azure's client reads an account, a container and a blob from the path. */
const BLOBS = "/_artifacts/blobs";

export interface Artifact {
  id: number;
  runId: number;
  name: string;
  /** A zip file, unless the step has `archive: false`. */
  content: Buffer;
}

interface Upload extends Artifact {
  /** Whoever knows it may write the blob, as with a signed URL. */
  key: string;
  blocks: Map<string, Buffer>;
  finalized: boolean;
}

/** The fields that the stand-in reads, of all methods. */
interface TwirpRequest {
  name: string;
  name_filter?: string;
  size?: string;
  hash?: string;
  workflow_run_backend_id: string;
  workflow_job_run_backend_id: string;
}

type Method = (call: Context, request: TwirpRequest, runId: number) => Response;

const digestOf = (content: Buffer) => `sha256:${createHash("sha256").update(content).digest("hex")}`;
const notFound = (call: Context) => call.json({ code: "not_found", msg: "artifact not found" }, 404);

export class Artifacts {
  #uploads: Upload[] = [];
  #nextId = 1;

  /** Those that were uploaded whole, and not deleted since. */
  list(): Artifact[] {
    return this.#uploads
      .filter(({ finalized }) => finalized)
      .map(({ id, runId, name, content }) => ({ id, runId, name, content }));
  }

  /** `jobOf` finds the running job that has this `ACTIONS_RUNTIME_TOKEN`. */
  routes(jobOf: (token: string) => Job | undefined): Hono {
    const app = new Hono().put(`${BLOBS}/:key`, (call) => this.#putBlob(call));
    const methods: Record<string, Method> = {
      CreateArtifact: this.#create,
      FinalizeArtifact: this.#finalize,
      ListArtifacts: this.#list,
      DeleteArtifact: this.#delete,
    };
    for (const [name, method] of Object.entries(methods)) {
      app.post(`${SERVICE}/${name}`, async (call) => {
        const job = jobOf(call.req.header("authorization")?.split(" ")[1] ?? "");
        if (!job) return call.json({ code: "unauthenticated", msg: "no running job has this token" }, 401);
        return method(call, await call.req.json(), job.run.id);
      });
    }
    return app;
  }

  #find(runId: number, name: string): Upload | undefined {
    return this.#uploads.findLast((upload) => upload.runId === runId && upload.name === name);
  }

  readonly #create: Method = (call, { name }, runId) => {
    if (this.#find(runId, name)?.finalized) {
      const msg = "an artifact with this name already exists on the workflow run";
      return call.json({ code: "already_exists", msg }, 409);
    }
    const key = randomUUID();
    const empty = { content: Buffer.alloc(0), blocks: new Map(), finalized: false };
    this.#uploads.push({ id: this.#nextId++, runId, name, key, ...empty });
    return call.json({ ok: true, signed_upload_url: new URL(`${BLOBS}/${key}`, call.req.url).href });
  };

  readonly #finalize: Method = (call, { name, size, hash }, runId) => {
    const upload = this.#find(runId, name);
    if (!upload) return notFound(call);
    if (Number(size ?? 0) !== upload.content.length || (hash && hash !== digestOf(upload.content))) {
      return call.json({ code: "invalid_argument", msg: "the size or the hash is not that of the upload" }, 400);
    }
    upload.finalized = true;
    return call.json({ ok: true, artifact_id: String(upload.id) });
  };

  readonly #list: Method = (call, request, runId) => {
    const { name_filter, workflow_run_backend_id, workflow_job_run_backend_id } = request;
    const artifacts = this.list()
      .filter((artifact) => artifact.runId === runId && artifact.name === (name_filter ?? artifact.name))
      .map(({ id, name, content }) => ({
        workflow_run_backend_id,
        workflow_job_run_backend_id,
        database_id: String(id),
        name,
        size: String(content.length),
      }));
    return call.json({ artifacts });
  };

  readonly #delete: Method = (call, { name }, runId) => {
    const upload = this.#find(runId, name);
    if (!upload) return notFound(call);
    this.#uploads = this.#uploads.filter((other) => other !== upload);
    return call.json({ ok: true, artifact_id: String(upload.id) });
  };

  /** Blocks arrive in any order, and then a list that puts them in order. */
  async #putBlob(call: Context): Promise<Response> {
    const upload = this.#uploads.find(({ key }) => key === call.req.param("key"));
    if (!upload || upload.finalized) return call.body(null, 403);
    const body = Buffer.from(await call.req.arrayBuffer());
    if (call.req.query("comp") === "block") {
      upload.blocks.set(call.req.query("blockid") ?? "", body);
      return call.body(null, 201);
    }
    const ids = Array.from(body.toString().matchAll(/<Latest>(.*?)<\/Latest>/g), ([, id = ""]) => id);
    const blocks = ids.map((id) => upload.blocks.get(id));
    if (call.req.query("comp") !== "blocklist" || !blocks.every((block) => block !== undefined))
      return call.body(null, 400);
    upload.content = Buffer.concat(blocks);
    return call.body(null, 201);
  }
}
