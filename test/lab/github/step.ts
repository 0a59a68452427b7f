import { type Annotation, FEED_LINE_LENGTH, type StepRecord, type StepResult } from "../runner/protocol.ts";
import { StepLog } from "./log.ts";

const TIME_STAMP = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{7}Z /gm;

const toTime = (iso: string | undefined) => (iso ? Date.parse(iso) : undefined);
const isSameLine = (a: string, b: string) => a.slice(0, FEED_LINE_LENGTH) === b.slice(0, FEED_LINE_LENGTH);

/**
 * One step as GitHub knows it. Its lines arrive twice: at once on the live console, which may cut or drop them, and
 * whole in the log that the runner uploads. Until that upload is complete, the live lines stand for it.
 */
export class Step {
  name = "";
  /** The workflow's `id`. */
  id: string | undefined;
  /** False for the runner's own steps, and for the pre and post stages of actions. */
  isInWorkflow = false;
  /** Its place in the job. */
  number = Number.MAX_SAFE_INTEGER;
  /** After `continue-on-error`. */
  result: StepResult | undefined;
  /** Epoch milliseconds on the runner's clock. */
  startedAt: number | undefined;
  finishedAt: number | undefined;
  annotations: Annotation[] = [];
  /**
   * Lines that the runner logged and did not upload. Without Azure's storage, the real runner fails to upload the
   * first 2 MiB of a log that is longer than that.
   */
  lostLines = 0;
  #live: StepLog | undefined = new StepLog();
  readonly #uploaded = new StepLog();
  /** Live lines that no upload has repeated yet. */
  #ahead: string[] = [];
  readonly #show: (lines: string[]) => void;

  /** `show` gets each line once, from whichever source has it first. */
  constructor(show: (lines: string[]) => void) {
    this.#show = show;
  }

  get #current(): StepLog {
    return this.#live ?? this.#uploaded;
  }

  get hasBegun(): boolean {
    return this.startedAt !== undefined || this.result !== undefined || this.#current.lines > 0;
  }

  get ms(): number | undefined {
    return this.startedAt && this.finishedAt ? this.finishedAt - this.startedAt : undefined;
  }

  /** Without time stamps. */
  get log(): string {
    return this.#current.text;
  }

  /** What the step's processes printed: the log without the runner's `Run` groups and its other `##[` lines. */
  get output(): string {
    return this.#current.output;
  }

  /** The size of the whole output, of which `output` keeps the head and the tail. */
  get bytes(): number {
    return this.#current.outputBytes;
  }

  get sha256(): string {
    return this.#current.outputSha256;
  }

  /** The failure's exit code, if the log names one. For a step in a container it is the hook's. */
  get exitCode(): number | undefined {
    const named = /^##\[error\]Process completed with exit code (\d+)\.$/m.exec(this.log);
    return named ? Number(named[1]) : undefined;
  }

  update(record: StepRecord): void {
    this.name = record.name;
    this.number = record.number;
    this.result = record.conclusion ?? this.result;
    this.startedAt = toTime(record.started_at) ?? this.startedAt;
    this.finishedAt = toTime(record.completed_at) ?? this.finishedAt;
    this.annotations = record.annotations ?? this.annotations;
  }

  /** Takes messages of the live console, of which the first is this line of the log. */
  preview(messages: string[], startLine: number): void {
    if (!this.#live) return;
    const lines = messages.flatMap((message) => message.split("\n"));
    this.#live.append(lines);
    const fresh = lines.slice(Math.max(0, this.#uploaded.lines + 1 - startLine));
    this.#ahead = this.#ahead.concat(fresh);
    this.#show(fresh);
  }

  /** Takes the next block of the log. A block holds whole lines. */
  upload(block: string): void {
    const lines = block.replace(TIME_STAMP, "").split("\n").slice(0, -1);
    this.#uploaded.append(lines);
    const missed: string[] = [];
    let repeated = 0;
    for (const line of lines) {
      const shown = this.#ahead[repeated];
      if (shown !== undefined && isSameLine(line, shown)) repeated++;
      else if (line !== "" || shown === undefined) missed.push(line);
    }
    this.#ahead = this.#ahead.slice(repeated);
    this.#show(missed);
  }

  /** The last block has been uploaded, of a log with this many lines. */
  seal(lineCount: number): void {
    this.lostLines = lineCount - this.#uploaded.lines;
    this.#live = undefined;
    this.#ahead = [];
  }

  toJSON() {
    const { name, id, result, exitCode, startedAt, finishedAt, ms, bytes, sha256, lostLines, output, log } = this;
    return { name, id, result, exitCode, startedAt, finishedAt, ms, bytes, sha256, lostLines, output, log };
  }
}
