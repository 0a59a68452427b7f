// What the listener prints for people. Each line goes to its diagnostics too.
import { type Diagnostics, timeStamp } from "./diagnostics.ts";

export class Terminal {
  readonly #diagnostics: Diagnostics;

  constructor(diagnostics: Diagnostics) {
    this.#diagnostics = diagnostics;
  }

  write(line: string): void {
    this.#diagnostics.info("Terminal", `WRITE LINE: ${line}`);
    console.log(line);
  }

  /** With the time, as the lines that mark the runner's stages have it. */
  announce(line: string): void {
    this.write(`${timeStamp()}: ${line}`);
  }

  writeError(line: string): void {
    this.#diagnostics.error("Terminal", `WRITE ERROR: ${line}`);
    console.error(line);
  }
}
