// The diagnostic log of the listener or the worker, in the real runner's format.
import { mkdirSync, openSync, writeSync } from "node:fs";
import { join } from "node:path";
import { Masker } from "./masker.ts";

export const isTrue = (value: string | undefined) => ["true", "1"].includes(value?.toLowerCase() ?? "");
export const printsDiagnostics = () => isTrue(process.env.ACTIONS_RUNNER_PRINT_LOG_TO_STDOUT);

/** As in `2030-01-02 03:04:05Z`. */
export const timeStamp = () => `${new Date().toISOString().slice(0, 19).replace("T", " ")}Z`;

/** An error with its causes, laid out as .NET prints an exception: the last line is a stack frame. */
function describe(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  const cause = error.cause ? [` ---> ${describe(error.cause)}`, "   --- End of inner exception stack trace ---"] : [];
  const frames = (error.stack ?? "").split("\n").filter((line) => line.startsWith("    at "));
  return [`System.Exception: ${error.message}`, ...cause, ...frames.map((frame) => frame.slice(1))].join("\n");
}

export class Diagnostics {
  readonly masker = new Masker();
  readonly #host: string;
  readonly #file: number;

  /** Writes to `_diag/<host>_<time>-utc.log`, and also to stdout if the environment asks for it. */
  constructor(root: string, host: "Runner" | "Worker") {
    const time = timeStamp().replace(/[-:Z]/g, "").replace(" ", "-");
    mkdirSync(join(root, "_diag"), { recursive: true });
    this.#host = host.toUpperCase();
    this.#file = openSync(join(root, "_diag", `${host}_${time}-utc.log`), "a");
  }

  info(source: string, message: string): void {
    this.#write("INFO", source, message);
  }

  error(source: string, error: unknown): void {
    this.#write("ERR ", source, describe(error));
  }

  #write(level: string, source: string, message: string): void {
    const header = `${timeStamp()} ${level} ${source}]`;
    const masked = this.masker.mask(message);
    writeSync(this.#file, `[${header} ${masked}\n`);
    // On stdout each line has the header; in the file only the first.
    if (printsDiagnostics()) console.log(masked.replace(/^/gm, `[${this.#host} ${header} `));
  }
}
