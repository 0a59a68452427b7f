// Turns a process's output into lines of the step's log, and obeys the workflow commands among them.
import { StringDecoder } from "node:string_decoder";
import type { Masker } from "./masker.ts";
import type { OutputReader } from "./process.ts";
import type { StepLog } from "./step-log.ts";

/** A carriage return ends a line too. One at the end of a chunk waits, since a line feed may follow. */
const LINE_END = /\r\n|\n|\r(?!$)/;
const IGNORED = ["debug", "echo", "add-matcher", "remove-matcher"];

export interface OutputTarget {
  log: StepLog;
  masker: Masker;
  setOutput(name: string, value: string): void;
  saveState(name: string, value: string): void;
  fail(message: string): void;
}

const unescape = (text: string) => text.replace(/%(0D|0A|25|3A|2C)/g, (code) => decodeURIComponent(code));

export function outputReader(target: OutputTarget): OutputReader {
  const { log } = target;
  let resumeToken: string | undefined;

  /** False if the line is ordinary output. */
  function obey(line: string): boolean {
    const [, name, properties = "", data = ""] = /^\s*::([^\s:]+)(?: (.*?))?::(.*)$/s.exec(line) ?? [];
    if (name === undefined) return false;
    if (resumeToken !== undefined) {
      if (name !== resumeToken) return false;
      resumeToken = undefined;
      return true;
    }
    const value = unescape(data);
    const key = unescape(/(?:^|,)\s*name=([^,]*)/.exec(properties)?.[1] ?? "");
    if (name === "error" || name === "warning" || name === "notice") log.annotate(name, value);
    else if (name === "group" || name === "endgroup") log.say(`##[${name}]${value}`);
    else if (name === "set-output") target.setOutput(key, value);
    else if (name === "save-state") target.saveState(key, value);
    else if (name === "stop-commands") resumeToken = value;
    else if (name === "set-env" || name === "add-path") target.fail(`The \`${name}\` command is disabled.`);
    else if (name === "add-mask") target.masker.add(value);
    else return IGNORED.includes(name);
    return true;
  }

  function scan(lines: string[]): void {
    let written = 0;
    for (const [index, line] of lines.entries()) {
      if (!line.includes("::")) continue;
      log.write(lines.slice(written, index));
      written = obey(line) ? index + 1 : index;
    }
    log.write(lines.slice(written));
  }

  return async (stream) => {
    const decoder = new StringDecoder();
    let partial = "";
    for await (const chunk of stream) {
      const lines = (partial + decoder.write(chunk)).split(LINE_END);
      partial = lines.pop()!;
      scan(lines);
      await log.drained;
    }
    const last = partial + decoder.end();
    if (last) scan([last.replace(/\r$/, "")]);
  };
}
