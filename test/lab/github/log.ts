import { createHash } from "node:crypto";
import type { Env, HookCall, StepReport } from "../runner/protocol.ts";

const KEPT_BYTES = 128 * 1024;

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

/** One step as GitHub knows it. The fields of `StepReport` are filled in when the step ends. */
export class Step {
  readonly name: string;
  readonly id: string | undefined;
  result: StepReport["result"] | undefined;
  outcome: StepReport["outcome"] | undefined;
  exitCode: number | null | undefined;
  outputs: Env = {};
  hookCalls: HookCall[] = [];
  ms: number | undefined;
  /** Of what the step's processes printed, less workflow commands and masked values. */
  bytes = 0;
  readonly #hash = createHash("sha256");
  readonly #log = new BoundedText();
  readonly #output = new BoundedText();

  constructor(name: string, id?: string) {
    this.name = name;
    this.id = id;
  }

  /** Of the same bytes as `bytes`. */
  get sha256(): string {
    return this.#hash.copy().digest("hex");
  }

  /** What the step's processes printed. Unlike `log`, it does not quote the script. */
  get output(): string {
    return this.#output.toString();
  }

  /** The output, with the runner's own words around it. */
  get log(): string {
    return this.#log.toString();
  }

  append(bytes: Buffer, isOutput: boolean): void {
    this.#log.append(bytes);
    if (!isOutput) return;
    this.bytes += bytes.length;
    this.#hash.update(bytes);
    this.#output.append(bytes);
  }

  toJSON() {
    const { name, id, result, outcome, exitCode, outputs, hookCalls, ms, bytes, sha256, output, log } = this;
    return { name, id, result, outcome, exitCode, outputs, hookCalls, ms, bytes, sha256, output, log };
  }
}
