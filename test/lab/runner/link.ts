// A runner's connection to the GitHub stand-in: one socket and no timers, so that a process can hold thousands.
import { setTimeout as sleep } from "node:timers/promises";
import { WebSocket } from "ws";
import { decodeJit, type Identity } from "./jit.ts";
import {
  type Ending,
  encodeOutput,
  type GitHubMessage,
  type JobMessage,
  LINK_PATH,
  type Result,
  RUNNER_VERSION,
  type RunnerMessage,
} from "./protocol.ts";

/** `closed` is this side's doing; `lost` is nobody's. */
export type LinkEnding = Ending | { reason: "closed" | "lost" };

export interface LinkOptions {
  version?: string;
  /** Trusted in place of the system's roots, for a stand-in that serves TLS. */
  ca?: string;
}

export class LinkError extends Error {
  /** `invalid_client` (removed or expired), `conflict` (already used) or `lost` (GitHub was not reached). */
  readonly reason: LinkEnding["reason"];

  constructor(reason: LinkEnding["reason"], cause?: Error) {
    super(`The runner could not connect: ${cause?.message ?? reason}`, { cause });
    this.reason = reason;
  }
}

/** Resolves once the runner is online and idle. Rejects with a `LinkError`, or a parse error for a bad config. */
export async function connect(jitConfig: string, options: LinkOptions = {}): Promise<Link> {
  const link = new Link(decodeJit(jitConfig).identity, options);
  await link.opened;
  return link;
}

function deferred<T>() {
  let resolve!: (value: T) => void;
  const promise = new Promise<T>((settle) => {
    resolve = settle;
  });
  return { promise, resolve };
}

export class Link {
  readonly identity: Identity;
  readonly opened: Promise<void>;
  /** Never rejects. */
  readonly ended: Promise<LinkEnding>;
  readonly #socket: WebSocket;
  readonly #job = deferred<JobMessage | undefined>();
  readonly #ended = deferred<LinkEnding>();
  readonly #cancel = new AbortController();
  #over = false;
  /** How long GitHub allows a cancelled job to wind down. Set before `cancelled` fires. */
  cancelTimeoutMs = 0;

  constructor(identity: Identity, options: LinkOptions) {
    this.identity = identity;
    this.ended = this.#ended.promise;
    this.#socket = new WebSocket(identity.serverUrl.replace(/^http/, "ws") + LINK_PATH, {
      headers: { "x-runner-secret": identity.secret, "x-runner-version": options.version ?? RUNNER_VERSION },
      perMessageDeflate: false,
      handshakeTimeout: 60_000,
      ca: options.ca,
    });
    this.opened = new Promise((resolve, reject) => {
      let cause: Error | undefined;
      this.#socket.on("error", (error) => (cause = error));
      this.#socket.on("close", () => this.#end({ reason: "lost" }));
      this.#socket.on("message", (data: Buffer) => {
        const message: GitHubMessage = JSON.parse(data.toString());
        if (message.type === "welcome") resolve();
        else if (message.type === "job") this.#job.resolve(message.job);
        else if (message.type === "end") this.#end(message.ending);
        else {
          this.cancelTimeoutMs = message.timeoutMs;
          this.#cancel.abort();
        }
      });
      void this.ended.then(({ reason }) => reject(new LinkError(reason, cause)));
    });
  }

  /** Fires when the job is cancelled at GitHub, or the link ends. */
  get cancelled(): AbortSignal {
    return this.#cancel.signal;
  }

  /** Takes the runner's one job. Gives undefined if the link ends first; `ended` then says why. */
  async waitForJob(): Promise<JobMessage | undefined> {
    const job = await this.#job.promise;
    if (this.#over) return undefined;
    await this.send({ type: "accept" });
    return job;
  }

  /** Adds a line to the job's log. */
  log(line: string): Promise<void> {
    return this.send({ type: "note", text: `${line}\n` });
  }

  /** Sends a step's output. Await it for back-pressure. */
  output(step: number, bytes: Buffer): Promise<void> {
    return this.#write(encodeOutput(step, bytes));
  }

  /** Resolves once the message has left this process. After the link's end, messages are dropped. */
  send(message: RunnerMessage): Promise<void> {
    return this.#write(JSON.stringify(message));
  }

  /** Resolves once GitHub has recorded the result and dropped the registration. */
  async complete(result: Result): Promise<void> {
    await this.send({ type: "complete", result });
    await this.ended;
  }

  /** Spends `job.simulate.ms` on the job, or less if it is cancelled, and completes it. */
  async simulate(job: JobMessage): Promise<Result> {
    const result = await sleep(job.simulate?.ms ?? 0, job.simulate?.result ?? "succeeded", {
      signal: this.cancelled,
    }).catch(() => "canceled" as const);
    await this.complete(result);
    return result;
  }

  /** Goes offline as on SIGINT. The registration stays. A busy runner completes its job as failed instead. */
  async disconnect(): Promise<void> {
    const sent = this.send({ type: "bye" });
    this.#end({ reason: "closed" });
    await sent;
  }

  /** Vanishes as under SIGKILL: a job stays running at GitHub until its lease ends. */
  abort(): void {
    this.#socket.terminate();
    this.#end({ reason: "closed" });
  }

  #write(data: string | Buffer): Promise<void> {
    if (this.#over) return Promise.resolve();
    return new Promise((resolve) => this.#socket.send(data, () => resolve()));
  }

  #end(ending: LinkEnding): void {
    if (this.#over) return;
    this.#over = true;
    this.#ended.resolve(ending);
    this.#job.resolve(undefined);
    this.#cancel.abort();
    this.#socket.close();
  }
}
