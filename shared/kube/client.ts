import { createSecureContext } from "node:tls";
import PQueue from "p-queue";
import pRetry from "p-retry";
import { Agent, type Dispatcher, ProxyAgent } from "undici";
import { onAbort } from "../runtime/abort.ts";
import { SECOND, within } from "../runtime/time.ts";
import type { KubeAccess } from "./access.ts";

export type Query = Record<string, string | number | boolean | undefined>;

export class KubeError extends Error {
  readonly status: number;
  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is KubeError {
  return error instanceof KubeError && statuses.includes(error.status);
}

/** For `.catch`: turns the named statuses into `undefined`. */
export function tolerate(...statuses: number[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasStatus(error, ...statuses)) throw error;
    return undefined;
  };
}

const TIMEOUT = 10 * SECOND;
/** Under the 90 s after which the API server closes an idle connection. */
const KEEP_ALIVE = 60 * SECOND;

export interface KubeOptions {
  /** The most calls at once. Each needs a connection; streams have their own, and do not count. */
  concurrency?: number;
  onCall?: (method: string, status: number) => void;
}

interface Call {
  query?: Query;
  body?: unknown;
  contentType?: string;
}

/**
 * The Kubernetes API over one pool of connections, with a deadline on each call. Objects stay the JSON that was sent,
 * so times are strings whatever their type says. Loading the official client would add 70 MiB to every agent.
 */
export class Kube {
  readonly #access: KubeAccess;
  readonly #signal: AbortSignal;
  readonly #dispatcher: Dispatcher;
  readonly #queue: PQueue;
  readonly #onCall: KubeOptions["onCall"];

  constructor(access: KubeAccess, signal: AbortSignal, { concurrency = 32, onCall }: KubeOptions = {}) {
    this.#access = access;
    this.#signal = signal;
    this.#onCall = onCall;
    this.#queue = new PQueue({ concurrency });
    const connect = { ...access.tls, secureContext: createSecureContext(access.tls), timeout: 5 * SECOND };
    const options = { allowH2: false, keepAliveTimeout: KEEP_ALIVE };
    this.#dispatcher = access.proxy
      ? new ProxyAgent({ ...options, uri: access.proxy, requestTls: connect as object })
      : new Agent({ ...options, connect: connect as object });
    onAbort(signal, () => this.#dispatcher.destroy());
  }

  get<T>(path: string, query?: Query): Promise<T> {
    return this.#json("GET", path, { query });
  }

  async list<T>(path: string, query?: Query): Promise<T[]> {
    return (await this.get<{ items: T[] }>(path, query)).items;
  }

  create<T>(path: string, body: T, query?: Query): Promise<T> {
    return this.#json("POST", path, { body, query });
  }

  replace<T>(path: string, body: T): Promise<T> {
    return this.#json("PUT", path, { body });
  }

  /** A strategic merge patch. */
  patch<T>(path: string, body: object): Promise<T> {
    return this.#json("PATCH", path, { body, contentType: "application/strategic-merge-patch+json" });
  }

  /** Succeeds if the object is already gone. */
  async remove(path: string, gracePeriodSeconds?: number): Promise<void> {
    await this.#json("DELETE", path, { body: { gracePeriodSeconds } }).catch(tolerate(404));
  }

  /** A response that stays open. It fails after `silenceMs` without a byte; 0 allows any silence. */
  async stream(path: string, query: Query, silenceMs: number, signal: AbortSignal): Promise<AsyncIterable<Uint8Array>> {
    return (await this.#send("GET", path, { query }, signal, silenceMs)).body;
  }

  #json<T>(method: string, path: string, call: Call): Promise<T> {
    const exchange = async (signal: AbortSignal) =>
      (await (await this.#send(method, path, call, signal, TIMEOUT)).body.json()) as T;
    // All agents share one account, and so one queue at the API server, which a burst can overflow.
    const shouldRetry = ({ error }: { error: Error }) =>
      hasStatus(error, 429) && /too many requests/i.test(error.message);
    const withRetries = (signal: AbortSignal) =>
      pRetry(() => exchange(signal), { signal, shouldRetry, minTimeout: 250, randomize: true });
    return this.#queue.add(() => within(TIMEOUT, this.#signal, withRetries));
  }

  async #send(method: string, path: string, call: Call, signal: AbortSignal, bodyTimeout: number) {
    const url = new URL(this.#access.server.replace(/\/$/, "") + path);
    for (const [key, value] of Object.entries(call.query ?? {})) {
      if (value !== undefined) url.searchParams.set(key, String(value));
    }
    const response = await this.#dispatcher.request({
      origin: url.origin,
      path: url.pathname + url.search,
      method,
      headers: {
        authorization: this.#access.authorization(),
        accept: "application/json, */*",
        "content-type": call.contentType ?? "application/json",
        "user-agent": "berth",
      },
      body: call.body === undefined ? undefined : JSON.stringify(call.body),
      signal,
      headersTimeout: TIMEOUT,
      bodyTimeout,
    });
    this.#onCall?.(method, response.statusCode);
    if (response.statusCode < 300) return response;
    const text = await response.body.text();
    const isStatus = response.headers["content-type"] === "application/json";
    throw new KubeError(
      response.statusCode,
      isStatus ? (JSON.parse(text) as { message: string }).message : text.trim(),
    );
  }
}
