// A listener's dealings with GitHub, for the runner stand-in and for simulated runners alike.
import { setTimeout as sleep } from "node:timers/promises";
import { HttpClient, HttpError } from "./http.ts";
import { decodeJit, type Identity } from "./jit.ts";
import {
  type BrokerErrorKind,
  type BrokerMessage,
  type Completion,
  type JobCancellation,
  type JobMessage,
  type JobRequest,
  RUNNER_VERSION,
  unsignedJwt,
} from "./protocol.ts";

const RENEW_EVERY_MS = 60_000;
const POLL_TRIES = 10;

export interface LinkOptions {
  version?: string;
  /** Trusted in place of the system's roots, for a stand-in that serves TLS. */
  ca?: string;
  /** The pause after a poll that failed. */
  retryMs?: number;
}

/** GitHub's reasons to turn a runner away. `invalid_client` is a JIT config that was removed or has expired. */
export type Refusal = "invalid_client" | "conflict" | BrokerErrorKind;

export class LinkError extends Error {
  readonly reason: Refusal;

  constructor(reason: Refusal, message: string = reason) {
    super(message);
    this.reason = reason;
  }
}

export const isRefusal = (error: unknown, reason: Refusal): boolean =>
  error instanceof LinkError && error.reason === reason;

/** Opens a session. Rejects with a `LinkError` if GitHub refuses it. */
export async function connect(jitConfig: string, options: LinkOptions = {}): Promise<Link> {
  const link = new Link(decodeJit(jitConfig).identity, options);
  try {
    await link.open();
    return link;
  } catch (error) {
    link.abort();
    throw error;
  }
}

/** Calls the run service about a job, with the job's own token. */
export function callRunService(http: HttpClient, job: JobMessage, path: string, body: object = {}): Promise<unknown> {
  const [{ url, authorization }] = job.resources.endpoints;
  const whole = { planId: job.plan.planId, jobId: job.jobId, ...body };
  return http.send("POST", url + path, whole, { token: authorization.parameters.AccessToken });
}

const toMs = (timeSpan: string) => Date.parse(`1970-01-01T${timeSpan}Z`);

export class Link {
  readonly #identity: Identity;
  readonly #options: LinkOptions;
  readonly #http: HttpClient;
  readonly #closed = new AbortController();
  #token = "";
  #sessionId = "";
  #renewal: NodeJS.Timeout | undefined;

  constructor(identity: Identity, options: LinkOptions) {
    this.#identity = identity;
    this.#options = options;
    this.#http = new HttpClient(identity.serverUrl, options.ca);
  }

  async open(): Promise<void> {
    const { authorizationUrl, serverUrl, clientId, id, name } = this.#identity;
    const form = new URLSearchParams({
      grant_type: "client_credentials",
      client_assertion: unsignedJwt({ sub: clientId }),
    });
    this.#token = (await this.#call("POST", authorizationUrl, form.toString())).access_token;
    this.#sessionId = (await this.#call("POST", `${serverUrl}session`, { agent: { id, name } })).sessionId;
  }

  /**
   * Takes the runner's one job, and keeps its lease. Gives undefined if the signal aborts before the job is acquired.
   * Rejects with a `LinkError` if GitHub turns the runner away.
   */
  async waitForJob(signal = this.#closed.signal): Promise<JobMessage | undefined> {
    for (;;) {
      const request: JobRequest | undefined = await this.#receive("RunnerJobRequest", "Online", signal);
      if (!request) return undefined;
      const { runner_request_id: id, run_service_url: runService } = request;
      await this.#call("POST", `${this.#identity.serverUrl}acknowledge`, { runnerRequestId: id });
      if (signal.aborted) return undefined;
      const job = await this.#call("POST", `${runService}acquirejob`, { jobMessageId: id }).catch((error: unknown) => {
        if (!(error instanceof HttpError && error.status === 404)) throw error;
      });
      if (!job) continue;
      // The poll tells of a job that has gone, so a renewal may fail.
      const renew = () => callRunService(this.#http, job, "renewjob").catch(() => {});
      this.#renewal = setInterval(() => void renew(), RENEW_EVERY_MS).unref();
      await renew();
      return job;
    }
  }

  /**
   * Polls as a busy runner, until the link is closed. `onCancel` gets how long the job may wind down.
   * Rejects like `waitForJob`.
   */
  async watch(onCancel: (timeoutMs: number) => void): Promise<void> {
    for (;;) {
      const cancellation: JobCancellation | undefined = await this.#receive(
        "JobCancellation",
        "Busy",
        this.#closed.signal,
      );
      if (!cancellation) return;
      onCancel(toMs(cancellation.timeout));
    }
  }

  async complete(job: JobMessage, completion: Completion): Promise<void> {
    await callRunService(this.#http, job, "completejob", completion);
  }

  /** Ends the session. The registration stays. Never rejects. */
  async close(): Promise<void> {
    await this.#call("DELETE", `${this.#identity.serverUrl}session`).catch(() => {});
    this.abort();
  }

  /** Vanishes as under SIGKILL: a job stays running at GitHub until its lease ends. */
  abort(): void {
    clearInterval(this.#renewal);
    this.#closed.abort();
    this.#http.destroy();
  }

  /** The body of the next message of this type, or undefined once the signal has aborted. */
  async #receive(type: BrokerMessage["messageType"], status: string, signal: AbortSignal): Promise<any> {
    const { version = RUNNER_VERSION, retryMs = 15_000 } = this.#options;
    const query = new URLSearchParams({ sessionId: this.#sessionId, status, runnerVersion: version });
    const url = `${this.#identity.serverUrl}message?${query.toString()}`;
    const hasEnded = () => signal.aborted || this.#closed.signal.aborted;
    let failures = 0;
    while (!hasEnded()) {
      let message: BrokerMessage;
      try {
        message = await this.#call("GET", url, undefined, signal);
        failures = 0;
      } catch (error) {
        if (hasEnded()) break;
        if (error instanceof LinkError || ++failures === POLL_TRIES) throw error;
        await sleep(retryMs, undefined, { signal }).catch(() => {});
        continue;
      }
      const body = message.messageType && JSON.parse(message.body);
      if (message.messageType === type) return body;
    }
    return undefined;
  }

  async #call(method: string, url: string, body?: unknown, signal?: AbortSignal): Promise<any> {
    try {
      return await this.#http.send(method, url, body, { token: this.#token, signal });
    } catch (error) {
      if (!(error instanceof HttpError)) throw error;
      if (error.status === 409) throw new LinkError("conflict");
      if (error.body.error === "invalid_client") throw new LinkError("invalid_client", error.body.error_description);
      if (error.body.errorKind) throw new LinkError(error.body.errorKind, error.body.errorMessage);
      throw error;
    }
  }
}
