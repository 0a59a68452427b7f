import { getCACertificates } from "node:tls";
import pRetry from "p-retry";
import { type Dispatcher, EnvHttpProxyAgent, fetch, request } from "undici";
import { messageOf, Refusal } from "../runtime/errors.ts";
import { type Clock, SECOND, within } from "../runtime/time.ts";
import { GitHubError } from "./errors.ts";

/** Proxy URLs with their credentials in them, and extra certificates. */
export interface Route {
  httpProxy: string;
  httpsProxy: string;
  noProxy: string;
  ca?: string;
}

export interface Exchange {
  /** Names the call in messages and metrics. */
  call: string;
  method: Dispatcher.HttpMethod;
  url: URL;
  headers: Record<string, string>;
  body?: unknown;
  /** Replaces the usual deadline. */
  signal?: AbortSignal;
}

export interface CallContext {
  clock: Clock;
  signal: AbortSignal;
  onCall: (call: string, result: string) => void;
}

export const USER_AGENT = "berth";
const TIMEOUT = 30 * SECOND;
const CERTIFICATE_CODES = /CERT|UNABLE_TO_VERIFY|UNABLE_TO_GET_ISSUER/;

function isTransient(error: unknown): boolean {
  if (!(error instanceof GitHubError)) return !(error instanceof Refusal);
  return error.waitMs === undefined && error.status >= 500 && error.status !== 501;
}

function errorBody(text: string): { typeName?: string; message?: string } {
  return text.startsWith("{") ? JSON.parse(text) : { message: text.startsWith("<") ? "" : text };
}

/** HTTP to one GitHub, through its proxy and with its CA. */
export class Transport {
  readonly #dispatcher: Dispatcher;
  readonly #context: CallContext;
  readonly #limitedUntil = new Map<string, { until: number; error: GitHubError }>();

  constructor({ ca, ...proxy }: Route, context: CallContext) {
    const tls = ca ? { ca: [...getCACertificates(), ca] } : {};
    this.#dispatcher = new EnvHttpProxyAgent({
      ...proxy,
      connect: tls,
      requestTls: tls,
      proxyTls: tls,
      allowH2: false,
    });
    this.#context = context;
  }

  /** Lets open requests finish. */
  close(): void {
    this.#dispatcher.close().catch(() => {});
  }

  /** For Octokit. */
  readonly fetch = (url: string, init: Parameters<typeof fetch>[1]): ReturnType<typeof fetch> =>
    within(TIMEOUT, this.#context.signal, async (signal) => {
      const response = await fetch(url, { ...init, dispatcher: this.#dispatcher, signal });
      await response.clone().arrayBuffer();
      return response;
    });

  /** One attempt. Returns the JSON body, or `undefined` for an empty one. */
  async send({ call, method, url, headers, body, signal }: Exchange): Promise<unknown> {
    const exchange = async (deadline: AbortSignal) => {
      const response = await request(url, {
        method,
        headers: { "content-type": "application/json", "user-agent": USER_AGENT, ...headers },
        body: body === undefined ? undefined : JSON.stringify(body),
        dispatcher: this.#dispatcher,
        signal: deadline,
      });
      const text = (await response.body.text()).trim();
      if (response.statusCode < 300) return text ? JSON.parse(text) : undefined;
      throw new GitHubError(call, response.statusCode, response.headers, errorBody(text), this.#context.clock());
    };
    return this.attempt(call, url.host, () =>
      signal ? exchange(signal) : within(TIMEOUT, this.#context.signal, exchange),
    );
  }

  /** Counts a call, explains a failure to connect, and holds the call back for as long as GitHub has asked. */
  async attempt<T>(call: string, host: string, work: () => Promise<T>): Promise<T> {
    const { clock, onCall } = this.#context;
    const limit = this.#limitedUntil.get(call);
    if (limit && clock() < limit.until) throw limit.error;
    try {
      const result = await work();
      onCall(call, "ok");
      return result;
    } catch (error) {
      if (!(error instanceof GitHubError)) {
        onCall(call, "unreachable");
        throw unreachable(host, error);
      }
      onCall(call, error.waitMs === undefined ? String(error.status) : "rate-limited");
      if (error.waitMs !== undefined) this.#limitedUntil.set(call, { until: clock() + error.waitMs, error });
      throw error;
    }
  }

  /** Repeats `work` a few times on transient errors. A rate limit is left to the caller's own loop. */
  retrying<T>(work: () => Promise<T>, alsoOn: (error: unknown) => boolean = () => false): Promise<T> {
    return pRetry(work, {
      retries: 4,
      minTimeout: 250,
      randomize: true,
      signal: this.#context.signal,
      shouldRetry: ({ error }) => isTransient(error) || alsoOn(error),
    });
  }
}

function unreachable(host: string, error: unknown): Error {
  if (error instanceof Refusal) return error;
  // The parser's own message would quote the body, which may hold a token.
  if (error instanceof SyntaxError)
    return new Error(`${host} answered with something that is not JSON; check github.url and proxy`);
  let root = error;
  while (root instanceof Error && root.cause instanceof Error) root = root.cause;
  const code = String((root as NodeJS.ErrnoException).code);
  if (CERTIFICATE_CODES.test(code))
    return new Refusal(`the certificate of ${host} is not trusted (${code}); name its CA in githubServerTLS`);
  return new Error(`cannot reach ${host} (${messageOf(root)}); if that lasts, check github.url and proxy`);
}
