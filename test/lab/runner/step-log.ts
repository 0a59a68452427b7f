// One step's record and log at GitHub.
import type { JobServer } from "./job-server.ts";
import type { Masker } from "./masker.ts";
import type { StepRecord, StepResult } from "./protocol.ts";

const BLOCK_LENGTH = 2 * 1024 * 1024;

export type Severity = "error" | "warning" | "notice";

export class StepLog {
  readonly record: Required<Pick<StepRecord, "annotations">> & StepRecord;
  readonly #server: JobServer;
  readonly #masker: Masker;
  #block = "";
  #lines = 0;
  #uploading = Promise.resolve();

  constructor(server: JobServer, masker: Masker, id: string, number: number, name: string) {
    this.#server = server;
    this.#masker = masker;
    const started_at = new Date().toISOString();
    this.record = { external_id: id, number, name: masker.mask(name), started_at, annotations: [] };
    server.updateStep(this.record);
  }

  /** Resolves when the log can take more, for a writer that must not outrun the upload. */
  get drained(): Promise<void> {
    return this.#uploading;
  }

  write(given: string[]): void {
    if (given.length === 0) return;
    const lines = this.#masker.finds(given.join("\n")) ? given.map((line) => this.#masker.mask(line)) : given;
    const { external_id: id } = this.record;
    this.#server.showLive(id, lines, this.#lines + 1);
    this.#lines += lines.length;
    // The real runner's time stamps have seven decimals.
    const stamp = new Date().toISOString().replace("Z", "0000Z ");
    this.#block += `${stamp}${lines.join(`\n${stamp}`)}\n`;
    if (this.#block.length < BLOCK_LENGTH) return;
    this.#uploading = this.#server.uploadLog(id, this.#block);
    this.#block = "";
  }

  say(text: string): void {
    this.write(text.split("\n"));
  }

  annotate(severity: Severity, message: string): void {
    this.record.annotations.push({
      level: severity === "error" ? "failure" : severity,
      message: this.#masker.mask(message),
    });
    this.say(`##[${severity}]${message}`);
  }

  end(conclusion: StepResult): void {
    Object.assign(this.record, { conclusion, completed_at: new Date().toISOString() });
    this.#server.updateStep(this.record);
    if (this.#lines > 0) void this.#server.uploadLog(this.record.external_id, this.#block, this.#lines);
  }
}
