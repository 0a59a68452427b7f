// Turns a process's output into log text: finds workflow commands and masks values, in flat memory.
import type { OutputReader } from "./process.ts";

/** A longer line is passed on in pieces, and cannot be a command. */
const MAX_LINE_BYTES = 1024 * 1024;
const NEWLINE = 10;
const ANNOTATIONS = ["error", "warning", "notice", "group", "endgroup"];

export interface OutputTarget {
  /** Shared by all steps of a job. */
  masks: Set<string>;
  output(bytes: Buffer): Promise<void>;
  note(text: string): Promise<void>;
  setOutput(name: string, value: string): void;
  saveState(name: string, value: string): void;
  fail(message: string): void;
}

export function mask(text: string, masks: Iterable<string>): string {
  let masked = text;
  for (const secret of masks) masked = masked.replaceAll(secret, "***");
  return masked;
}

const unescape = (text: string) => text.replace(/%(0D|0A|25|3A|2C)/g, (code) => decodeURIComponent(code));

/** Output with no commands and no masked values passes byte for byte. */
export function outputReader(target: OutputTarget): OutputReader {
  let resumeToken: string | undefined;

  /** False if the line is ordinary output. */
  async function obey(line: string): Promise<boolean> {
    const [, name, properties = "", data = ""] = /^\s*::([^\s:]+)(?: (.*?))?::(.*?)\r?\n?$/s.exec(line) ?? [];
    if (name === undefined) return false;
    if (resumeToken !== undefined) {
      if (name !== resumeToken) return false;
      resumeToken = undefined;
      return true;
    }
    const value = unescape(data);
    const key = unescape(/(?:^|,)\s*name=([^,]*)/.exec(properties)?.[1] ?? "");
    if (ANNOTATIONS.includes(name)) await target.note(`##[${name}]${value}\n`);
    else if (name === "set-output") target.setOutput(key, value);
    else if (name === "save-state") target.saveState(key, value);
    else if (name === "stop-commands") resumeToken = value;
    else if (name === "set-env" || name === "add-path") target.fail(`The \`${name}\` command is disabled.`);
    else if (name === "add-mask") {
      for (const part of value.split(/\r?\n/)) if (part.trim()) target.masks.add(part.trim());
    } else return ["debug", "echo", "add-matcher", "remove-matcher"].includes(name);
    return true;
  }

  async function emit(bytes: Buffer): Promise<void> {
    if (bytes.length === 0) return;
    const secrets = [...target.masks].filter((secret) => bytes.includes(secret));
    await target.output(secrets.length > 0 ? Buffer.from(mask(bytes.toString(), secrets)) : bytes);
  }

  /** Looks only at the lines that hold "::". */
  async function scan(lines: Buffer, startsMidLine: boolean): Promise<void> {
    let sent = 0;
    for (let at = lines.indexOf("::"); at >= 0; ) {
      const start = lines.lastIndexOf(NEWLINE, at) + 1;
      const end = lines.indexOf(NEWLINE, at) + 1 || lines.length;
      if (!(startsMidLine && start === 0) && lines.toString("utf8", start, at).trim() === "") {
        await emit(lines.subarray(sent, start));
        sent = (await obey(lines.toString("utf8", start, end))) ? end : start;
      }
      at = lines.indexOf("::", end);
    }
    await emit(lines.subarray(sent));
  }

  return async (stream) => {
    let partial: Buffer = Buffer.alloc(0);
    let midLine = false;
    for await (const chunk of stream) {
      const bytes = partial.length > 0 ? Buffer.concat([partial, chunk]) : chunk;
      const whole = bytes.lastIndexOf(NEWLINE) + 1;
      partial = bytes.subarray(whole);
      if (whole > 0) {
        await scan(bytes.subarray(0, whole), midLine);
        midLine = false;
      }
      if (midLine || partial.length > MAX_LINE_BYTES) {
        await emit(partial);
        partial = Buffer.alloc(0);
        midLine = true;
      }
    }
    await scan(partial, midLine);
    if (partial.length > 0 || midLine) await target.note("\n");
  };
}
