import type { WebSocket } from "ws";
import { messageOf, Refusal } from "../runtime/errors.ts";
import { PerSecond } from "../runtime/per-second.ts";
import { childController } from "../runtime/abort.ts";
import { SECOND, within } from "../runtime/time.ts";

/** The methods that one end of a link offers. */
export type Api = Record<string, (params: never) => unknown>;

/** Implements an `Api`. Parameters arrive unchecked: each handler parses its own. */
export type Handlers<A extends Api> = {
  [M in keyof A]: (params: unknown) => ReturnType<A[M]> | Promise<ReturnType<A[M]>>;
};

export const LINK_LIMITS = {
  messageBytes: 2 * 1024 * 1024,
  requestsPerSecond: 1000,
  requestBytesPerSecond: 16 * 1024 * 1024,
  openRequests: 512,
} as const;

/** Three missed heartbeats must take less than the election's 15 s, so that agents are free for the next leader. */
const HEARTBEAT = 4 * SECOND;

interface Frame {
  id?: number;
  method?: string;
  params?: unknown;
  result?: unknown;
  error?: string;
  refused?: boolean;
}

/** Calls in both directions over one WebSocket. A peer that is silent for three heartbeats, or past a limit, is cut off. */
export class Link<Remote extends Api> {
  readonly #socket: WebSocket;
  readonly #controller: AbortController;
  readonly #waiting = new Map<number, (frame: Frame) => void>();
  #handlers: Record<string, (params: unknown) => unknown> = {};
  #limited = false;
  #nextId = 1;
  #open = 0;
  readonly #received = new PerSecond();

  constructor(socket: WebSocket, parent: AbortSignal) {
    this.#socket = socket;
    this.#controller = childController(parent);
    let missed = 0;
    const heartbeat = setInterval(() => {
      missed++;
      if (missed > 2) this.close();
      else socket.ping();
    }, HEARTBEAT);
    this.signal.addEventListener("abort", () => {
      clearInterval(heartbeat);
      socket.terminate();
    });
    socket.on("pong", () => {
      missed = 0;
    });
    socket.on("close", () => this.close()).on("error", () => this.close());
    socket.on("message", (data: Buffer) => this.#receive(data));
  }

  /** Aborts when the link closes. */
  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /**
   * Sets the handlers for the peer's calls. Call it synchronously after making the link, or a first call may be missed.
   * A server passes `limited`, which holds the peer to `LINK_LIMITS`.
   */
  serve<Local extends Api>(handlers: Handlers<Local>, { limited }: { limited: boolean }): void {
    this.#handlers = handlers;
    this.#limited = limited;
  }

  close(): void {
    this.#controller.abort(new Error("the link closed"));
  }

  /** Sends without waiting for an answer. */
  tell<M extends keyof Remote & string>(method: M, params: Parameters<Remote[M]>[0]): void {
    this.#send({ method, params });
  }

  /** Rejects with a `Refusal` if the peer refused the call. After any other error, the call may or may not have run. */
  async call<M extends keyof Remote & string>(
    method: M,
    params: Parameters<Remote[M]>[0],
    timeoutMs: number,
  ): Promise<ReturnType<Remote[M]>> {
    const id = this.#nextId++;
    const exchange = (signal: AbortSignal) =>
      new Promise<Frame>((resolve, reject) => {
        this.#waiting.set(id, resolve);
        signal.addEventListener("abort", () => reject(signal.reason));
        this.#send({ id, method, params });
      });
    const answer = await within(timeoutMs, this.signal, exchange).finally(() => this.#waiting.delete(id));
    if (answer.error !== undefined) throw answer.refused ? new Refusal(answer.error) : new Error(answer.error);
    return answer.result as ReturnType<Remote[M]>;
  }

  #send(frame: Frame): void {
    // A peer that asks and never reads would otherwise fill our memory with answers.
    if (this.#socket.bufferedAmount > 8 * LINK_LIMITS.messageBytes) this.close();
    if (!this.signal.aborted) this.#socket.send(JSON.stringify(frame));
  }

  #pastLimit(bytes: number, requests: number): string | undefined {
    const { requestsPerSecond, requestBytesPerSecond, openRequests } = LINK_LIMITS;
    if (this.#received.add("requests", requests) > requestsPerSecond)
      return `more than ${requestsPerSecond} requests a second`;
    if (this.#received.add("bytes", bytes) > requestBytesPerSecond)
      return `more than ${requestBytesPerSecond} bytes a second`;
    return this.#open >= openRequests ? `more than ${openRequests} open requests` : undefined;
  }

  #cutOff(reason: string): void {
    this.#socket.removeAllListeners("message").close(1008, reason);
    setTimeout(() => this.close(), 100);
  }

  #receive(data: Buffer): void {
    let frame: Frame;
    try {
      frame = JSON.parse(data.toString()) ?? {};
    } catch {
      return this.#cutOff("a message is not JSON");
    }
    const id = typeof frame.id === "number" ? frame.id : undefined;
    const answered = frame.method === undefined && id !== undefined ? this.#waiting.get(id) : undefined;
    const excess = this.#limited ? this.#pastLimit(data.length, answered ? 0 : 1) : undefined;
    if (excess) this.#cutOff(excess);
    else if (answered) answered(frame);
    else if (typeof frame.method === "string") void this.#answer(id, frame.method, frame.params);
  }

  async #answer(id: number | undefined, method: string, params: unknown): Promise<void> {
    let answer: Frame;
    this.#open++;
    try {
      const handler = Object.hasOwn(this.#handlers, method) ? this.#handlers[method] : undefined;
      if (!handler) throw new Refusal(`unknown method ${JSON.stringify(method.slice(0, 40))}`);
      answer = { id, result: await handler(params) };
    } catch (error) {
      answer = { id, error: messageOf(error), refused: error instanceof Refusal };
    }
    this.#open--;
    if (id !== undefined) this.#send(answer);
  }
}
