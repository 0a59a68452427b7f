import { createHash } from "node:crypto";

const KEPT_BYTES = 128 * 1024;

export const toBytes = (lines: string[]): Buffer => Buffer.from(lines.length > 0 ? `${lines.join("\n")}\n` : "");

/** The first and the last 128 KiB of a text of any length. */
export class BoundedText {
  #head: Buffer[] = [];
  #tail: Buffer[] = [];
  #headBytes = 0;
  #tailBytes = 0;
  #dropped = 0;

  append(bytes: Buffer): void {
    const forHead = Math.min(bytes.length, KEPT_BYTES - this.#headBytes);
    if (forHead > 0) this.#head.push(Buffer.from(bytes.subarray(0, forHead)));
    this.#headBytes += forHead;
    if (forHead === bytes.length) return;
    this.#tail.push(Buffer.from(bytes.subarray(forHead)));
    this.#tailBytes += bytes.length - forHead;
    if (this.#tailBytes > 4 * KEPT_BYTES) this.#trim();
  }

  toString(): string {
    this.#trim();
    const gap = Buffer.from(this.#dropped > 0 ? `\n[${this.#dropped} bytes not kept]\n` : "");
    return Buffer.concat([...this.#head, gap, ...this.#tail]).toString();
  }

  #trim(): void {
    if (this.#tailBytes <= KEPT_BYTES) return;
    this.#tail = [Buffer.from(Buffer.concat(this.#tail).subarray(-KEPT_BYTES))];
    this.#dropped += this.#tailBytes - KEPT_BYTES;
    this.#tailBytes = KEPT_BYTES;
  }
}

/** A step's log, and apart from it what the step's processes printed. */
export class StepLog {
  lines = 0;
  outputBytes = 0;
  readonly #hash = createHash("sha256");
  readonly #text = new BoundedText();
  readonly #output = new BoundedText();
  #isInHeader = false;

  get text(): string {
    return this.#text.toString();
  }

  get output(): string {
    return this.#output.toString();
  }

  get outputSha256(): string {
    return this.#hash.copy().digest("hex");
  }

  append(lines: string[]): void {
    const printed: string[] = [];
    for (const line of lines) {
      // The runner opens each script, action and hook call with a group that quotes it.
      if (line.startsWith("##[group]Run ")) this.#isInHeader = true;
      else if (line === "##[endgroup]") this.#isInHeader = false;
      else if (!this.#isInHeader && !line.startsWith("##[")) printed.push(line);
    }
    const output = toBytes(printed);
    this.lines += lines.length;
    this.outputBytes += output.length;
    this.#text.append(toBytes(lines));
    this.#hash.update(output);
    this.#output.append(output);
  }
}
