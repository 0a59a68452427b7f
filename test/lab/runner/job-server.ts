// The worker's calls to GitHub: step updates, logs, the live console, action downloads and the job's result.
import { WebSocket } from "ws";
import type { Diagnostics } from "./diagnostics.ts";
import { HttpClient, HttpError } from "./http.ts";
import { callRunService } from "./link.ts";
import {
  type Completion,
  FEED_LINE_LENGTH,
  type FeedLines,
  type JobMessage,
  STEP_CONCLUSION,
  STEP_STATUS,
  type StepRecord,
  TWIRP,
} from "./protocol.ts";

const FEED_EVERY_MS = 25;
/** While this many lines wait for the live console, it drops further ones, as the real runner's does. */
const FEED_QUEUE_LINES = 1024;

export class JobServer {
  readonly #job: JobMessage;
  readonly #diagnostics: Diagnostics;
  readonly #http: HttpClient;
  readonly #token: string;
  readonly #console: WebSocket;
  readonly #feed = new Map<string, FeedLines>();
  /** The calls to the results service, one after another. */
  #reports = Promise.resolve();

  constructor(job: JobMessage, diagnostics: Diagnostics) {
    const [{ url, authorization, data }] = job.resources.endpoints;
    this.#job = job;
    this.#diagnostics = diagnostics;
    this.#http = new HttpClient(url);
    this.#token = authorization.parameters.AccessToken;
    this.#console = new WebSocket(data.FeedStreamUrl, { headers: { authorization: `Bearer ${this.#token}` } });
    this.#console.on("error", (error) => diagnostics.error("ResultServer", error));
    setInterval(() => this.#sendFeed(), FEED_EVERY_MS).unref();
  }

  updateStep({ conclusion, annotations: _annotations, ...step }: StepRecord): void {
    const status = conclusion ? STEP_STATUS.completed : STEP_STATUS.inProgress;
    const steps = [{ ...step, status, conclusion: conclusion ? STEP_CONCLUSION[conclusion] : 0 }];
    void this.#report(() => this.#twirp(TWIRP.updateSteps, { steps }));
  }

  showLive(stepId: string, lines: string[], startLine: number): void {
    const batch = this.#feed.get(stepId) ?? { stepId, value: [], startLine };
    this.#feed.set(stepId, batch);
    for (const line of lines.slice(0, FEED_QUEUE_LINES - batch.value.length)) {
      batch.value.push(line.length > FEED_LINE_LENGTH ? `${line.slice(0, FEED_LINE_LENGTH)}...` : line);
    }
  }

  /** The last block comes with the whole log's count of lines. Never rejects. */
  uploadLog(stepId: string, block: string, lineCount?: number): Promise<void> {
    const step = { step_backend_id: stepId };
    return this.#report(async () => {
      const { logs_url: url } = await this.#twirp(`${TWIRP.receiver}/GetStepLogsSignedBlobURL`, step);
      await this.#send("PUT", url, block);
      if (lineCount) await this.#twirp(`${TWIRP.receiver}/CreateStepLogsMetadata`, { ...step, line_count: lineCount });
    });
  }

  /** The action's repository as a gzipped tar. */
  async downloadAction(name: string, ref: string): Promise<Buffer> {
    const { variables, plan, jobId } = this.#job;
    const launch = variables["system.github.launch_endpoint"]?.value;
    const url = `${launch}/actions/build/${plan.planId}/jobs/${jobId}/runnerresolve/actions`;
    const uses = `${name}@${ref}`;
    try {
      const { actions } = await this.#send("POST", url, { actions: [{ action: name, version: ref }] });
      return await this.#send("GET", actions[uses].tar_url);
    } catch (cause) {
      const refusal = cause instanceof HttpError ? cause.body.errors?.[uses]?.message : undefined;
      throw new Error(refusal ?? `Failed to download action '${uses}'. ${(cause as Error).message}`, { cause });
    }
  }

  /** Waits until every log has been uploaded. */
  async complete(completion: Completion): Promise<void> {
    await this.#reports;
    await callRunService(this.#http, this.#job, "completejob", completion);
  }

  #sendFeed(): void {
    if (this.#console.readyState !== WebSocket.OPEN) return;
    for (const batch of this.#feed.values()) this.#console.send(JSON.stringify(batch));
    this.#feed.clear();
  }

  /** A report that fails is lost, and the job goes on. */
  #report(send: () => Promise<void>): Promise<void> {
    this.#reports = this.#reports.then(send).catch((error) => this.#diagnostics.error("JobServerQueue", error));
    return this.#reports;
  }

  #twirp(path: string, body: object): Promise<any> {
    const { variables, plan, jobId } = this.#job;
    const ids = { workflow_run_backend_id: plan.planId, workflow_job_run_backend_id: jobId };
    return this.#send("POST", `${variables["system.github.results_endpoint"]?.value}${path}`, { ...ids, ...body });
  }

  #send(method: string, url: string, body?: unknown): Promise<any> {
    return this.#http.send(method, url, body, { token: this.#token });
  }
}
