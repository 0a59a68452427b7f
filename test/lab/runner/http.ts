// The HTTP client of one runner process, or of one simulated runner.
import * as http from "node:http";
import * as https from "node:https";
import { buffer } from "node:stream/consumers";

/** Longer than GitHub holds a poll. */
const SILENCE_LIMIT_MS = 100_000;

export class HttpError extends Error {
  readonly status: number;
  /** The answer's JSON, or an empty object. */
  readonly body: any;

  constructor(url: string, status: number, body: unknown) {
    super(`The request to ${new URL(url).pathname} failed with status ${status}`);
    this.status = status;
    this.body = body ?? {};
  }
}

/** It keeps its connections to itself, so that `destroy` looks to GitHub like the death of a process. */
export class HttpClient {
  readonly #transport: typeof http | typeof https;
  readonly #agent: http.Agent;
  #isDestroyed = false;

  /** `ca` is trusted in place of the system's roots. */
  constructor(url: string, ca?: string) {
    this.#transport = url.startsWith("https:") ? https : http;
    this.#agent = new this.#transport.Agent({ keepAlive: true, ca });
  }

  /** Sends a string as it is and any other body as JSON. Gives parsed JSON, or else bytes. Throws an `HttpError`. */
  async send(
    method: string,
    url: string,
    body: unknown,
    { token, signal }: { token: string; signal?: AbortSignal },
  ): Promise<any> {
    if (this.#isDestroyed) throw new Error("The runner has ended");
    const isText = typeof body === "string";
    const headers = { authorization: `Bearer ${token}`, "content-type": isText ? "text/plain" : "application/json" };
    const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
      const options = { method, headers, signal, agent: this.#agent, timeout: SILENCE_LIMIT_MS };
      const request = this.#transport.request(url, options, resolve);
      request.on("error", reject);
      request.on("timeout", () => request.destroy(new Error("The request has timed out")));
      request.end(isText ? body : JSON.stringify(body));
    });
    const bytes = await buffer(response);
    const json = response.headers["content-type"]?.includes("json") ? JSON.parse(bytes.toString()) : undefined;
    if (response.statusCode! >= 400) throw new HttpError(url, response.statusCode!, json);
    return json ?? bytes;
  }

  destroy(): void {
    this.#isDestroyed = true;
    this.#agent.destroy();
  }
}
