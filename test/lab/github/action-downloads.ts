// Resolves the actions that a job uses, and serves each as a gzipped tar with one top folder.
import { createHash } from "node:crypto";
import { createTarGzip } from "nanotar";
import { findActionFolder, packFolder } from "./action-folder.ts";
import { type App, credential, runnerOrigin } from "./http.ts";
import type { Job } from "./job.ts";
import type { Jobs } from "./jobs.ts";
import type { State } from "./state.ts";

const ARCHIVES = "/_actions";

/** Undefined if there is no such action. `uses` is `owner/repo@ref`. */
function findAction(job: Job, uses: string, root: string): (() => Promise<Uint8Array>) | undefined {
  const files = job.spec.actions?.[uses];
  if (!files) {
    const folder = root && findActionFolder(root, uses);
    return folder ? () => packFolder(folder) : undefined;
  }
  const entries = Object.entries(files).map(([path, text]) => ({
    name: `action/${path}`,
    data: text,
    attrs: { mode: text.startsWith("#!") ? "755" : "644" },
  }));
  return () => createTarGzip(entries);
}

export function serveActionDownloads(app: App, { settings, acquired }: State, jobs: Jobs): void {
  app.post("/actions/build/:plan/jobs/:job/runnerresolve/actions", async (call) => {
    const request = await call.req.json<{ actions: { action: string; version: string }[] }>();
    const job = jobs.withToken(credential(call, "bearer"));
    const actions: Record<string, object> = {};
    for (const { action: name, version } of request.actions) {
      const uses = `${name}@${version}`;
      if (!findAction(job, uses, settings.actionsFolder)) {
        const message = `Unable to resolve action \`${uses}\`, repository or version not found`;
        return call.json({ errors: { [uses]: { message } } }, 422);
      }
      const url = `${runnerOrigin(call, settings)}${ARCHIVES}/${job.jobId}?${new URLSearchParams({ uses }).toString()}`;
      const sha = createHash("sha1").update(uses).digest("hex");
      actions[uses] = { name, resolved_name: name, resolved_sha: sha, version, tar_url: url, zip_url: url };
    }
    return call.json({ actions });
  });

  app.get(`${ARCHIVES}/:job`, async (call) => {
    const job = acquired.get(call.req.param("job"));
    const pack = job && findAction(job, call.req.query("uses") ?? "", settings.actionsFolder);
    return pack ? new Response(await pack()) : call.notFound();
  });
}
