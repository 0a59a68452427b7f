// The results service: the state of a job's steps, their logs, and the live console.
import type { Server } from "node:http";
import { WebSocketServer } from "ws";
import { type FeedLines, STEP_CONCLUSION, type StepResult, type StepUpdate, TWIRP } from "../runner/protocol.ts";
import { type App, type Call, credential, runnerOrigin } from "./http.ts";
import { FEED_PATH } from "./job-message.ts";
import type { Jobs } from "./jobs.ts";
import type { State } from "./state.ts";

const BLOBS = "/_blobs";
const SUMMARY_LIMIT_BYTES = 1024 * 1024;

const RESULTS = new Map(Object.entries(STEP_CONCLUSION).map(([result, number]) => [number, result as StepResult]));

export function serveResults(app: App, { settings, acquired }: State, jobs: Jobs): void {
  const jobOf = (call: Call) => jobs.withToken(credential(call, "bearer"));

  app.post(`/${TWIRP.updateSteps}`, async (call) => {
    const { steps } = await call.req.json<{ steps: StepUpdate[] }>();
    const job = jobOf(call);
    for (const step of steps)
      job.stepWith(step.external_id).update({ ...step, conclusion: RESULTS.get(step.conclusion) });
    return call.json({ ok: true });
  });

  // Only the steps' logs are kept. The job's own log repeats them, and summaries and diagnostics are of no use here.
  app.post(`/${TWIRP.receiver}/:method`, async (call) => {
    const { step_backend_id: stepId, line_count: lineCount } = await call.req.json<{
      step_backend_id: string;
      line_count?: number;
    }>();
    const job = jobOf(call);
    const method = call.req.param("method");
    if (method === "CreateStepLogsMetadata") job.stepWith(stepId).seal(lineCount ?? 0);
    const blob = method === "GetStepLogsSignedBlobURL" ? `${job.jobId}/${stepId}` : "dropped";
    // The runner appends its own parameters with "&".
    const url = `${runnerOrigin(call, settings)}${BLOBS}/${blob}?lab`;
    return call.json({
      ok: true,
      logs_url: url,
      summary_url: url,
      diag_logs_url: url,
      soft_size_limit: SUMMARY_LIMIT_BYTES,
      blob_storage_type: "BLOB_STORAGE_TYPE_UNSPECIFIED",
    });
  });

  app.put(`${BLOBS}/dropped`, async (call) => {
    await call.req.arrayBuffer();
    return call.body(null, 201);
  });

  app.put(`${BLOBS}/:job/:step`, async (call) => {
    const block = await call.req.text();
    const job = acquired.get(call.req.param("job"));
    if (!job) return call.notFound();
    job.stepWith(call.req.param("step")).upload(block);
    return call.body(null, 201);
  });
}

/** Returns a function that drops every connection. */
export function serveLiveConsole(server: Server, jobs: Jobs): () => void {
  const sockets = new WebSocketServer({ server, path: FEED_PATH });
  // The HTTP server's errors are repeated here; whoever listens on that server handles them.
  sockets.on("error", () => {});
  sockets.on("connection", (socket, { headers }) => {
    socket.on("error", () => socket.terminate());
    const job = jobs.findByToken(headers.authorization?.split(" ")[1] ?? "");
    if (!job) return socket.terminate();
    socket.on("message", (data: Buffer) => {
      const { stepId, value, startLine }: FeedLines = JSON.parse(data.toString());
      // The job's own lines come again as annotations, when it is completed.
      if (stepId !== job.jobId) job.stepWith(stepId).preview(value, startLine);
    });
  });
  return () => {
    for (const socket of sockets.clients) socket.terminate();
    sockets.close();
  };
}
