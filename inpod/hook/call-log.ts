import type { Writable } from "node:stream";

const LINE_FEED = 10;

/** What one hook call writes to the job's log: the step's two streams, and Berth's own lines between them. */
export class CallLog {
  readonly #streams: Record<1 | 2, Writable>;
  readonly #draining = new Map<Writable, Promise<void>>();
  #inMidLine = false;

  constructor(stdout: Writable, stderr: Writable) {
    this.#streams = { 1: stdout, 2: stderr };
  }

  /** Returns a promise if the writer should wait for it before it writes more. */
  write(descriptor: 1 | 2, data: Buffer): Promise<void> | undefined {
    const stream = this.#streams[descriptor];
    if (!stream.writable || data.length === 0) return undefined;
    if (descriptor === 1) this.#inMidLine = data.at(-1) !== LINE_FEED;
    return stream.write(data) ? undefined : this.#drained(stream);
  }

  say(text: string): void {
    this.#writeLine(`Berth: ${text.replaceAll(/[\r\n]+/g, " ")}`);
  }

  /** Adds an error annotation. It is escaped to one line, so the text cannot be read as further workflow commands. */
  error(text: string): void {
    this.#writeLine(`::error::Berth: ${text.replaceAll("%", "%25").replaceAll("\r", "%0D").replaceAll("\n", "%0A")}`);
  }

  /** The runner knows a workflow command only at the start of a line, so an unfinished line is ended first. */
  #writeLine(line: string): void {
    void this.write(1, Buffer.from(`${this.#inMidLine ? "\n" : ""}${line}\n`));
  }

  #drained(stream: Writable): Promise<void> {
    const drained =
      this.#draining.get(stream) ??
      new Promise<void>((resolve) => {
        const done = () => {
          stream.off("drain", done).off("close", done);
          this.#draining.delete(stream);
          resolve();
        };
        stream.on("drain", done).on("close", done);
      });
    this.#draining.set(stream, drained);
    return drained;
  }
}
