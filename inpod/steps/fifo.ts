import { execFileSync } from "node:child_process";
import { closeSync, constants, openSync, writeSync } from "node:fs";
import { Socket } from "node:net";
import { join } from "node:path";

/** Node has no call that makes a FIFO. */
export function makeFifos(directory: string, names: string[]): void {
  execFileSync("mkfifo", ["-m", "666", ...names], { cwd: directory });
}

/** Waits for a writer without blocking, and ends when the last one has gone. */
export function readFifo(path: string): Socket {
  return new Socket({ fd: openSync(path, constants.O_RDONLY | constants.O_NONBLOCK), readable: true, writable: false });
}

/** Reads from one writer after another. The FIFO is opened for writing too, so it does not end when a writer has gone. */
export function readFifoUntil(path: string, signal: AbortSignal): Socket {
  return new Socket({ fd: openSync(path, constants.O_RDWR), readable: true, writable: false, signal });
}

/** The FIFO is opened for reading too, so that the open succeeds before the reader has opened its end. */
export function writeFifo(path: string): Socket {
  return new Socket({ fd: openSync(path, constants.O_RDWR), readable: false, writable: true });
}

/** For a FIFO whose lines are far shorter than a pipe's atomic write, so that none is ever split. */
export function onShortLines(fifo: Socket, onLine: (line: string) => void): void {
  fifo.setEncoding("utf8").on("data", (text: string) => {
    for (const line of text.trimEnd().split("\n")) onLine(line);
  });
}

/** Our end of one of the dispatcher's lanes. It answers each order with one line, after a first line of greeting. */
export class Lane {
  dead = false;
  readonly greeting: Promise<string | undefined>;
  readonly #orders: number;
  readonly #replies: Socket;
  readonly #waiting: ((line: string | undefined) => void)[] = [];

  constructor(directory: string, name: string) {
    // Opened for reading too, so that neither this nor the dispatcher's own open waits for the other.
    this.#orders = openSync(join(directory, `${name}.order`), constants.O_RDWR);
    this.#replies = readFifo(join(directory, `${name}.reply`));
    this.greeting = new Promise((resolve) => this.#waiting.push(resolve));
    onShortLines(this.#replies, (line) => this.#waiting.shift()?.(line));
    this.#replies.on("error", () => this.close()).on("close", () => this.close());
  }

  /** Resolves with `undefined` if the lane dies first. */
  order(line: string): Promise<string | undefined> {
    if (this.dead) return Promise.resolve(undefined);
    writeSync(this.#orders, `${line}\n`);
    return new Promise((resolve) => this.#waiting.push(resolve));
  }

  close(): void {
    if (this.dead) return;
    this.dead = true;
    closeSync(this.#orders);
    this.#replies.destroy();
    for (const resolve of this.#waiting.splice(0)) resolve(undefined);
  }
}
