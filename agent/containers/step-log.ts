import { SECOND } from "../../shared/runtime/time.ts";

const STAMP = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{9}(?:Z|[+-]\d\d:\d\d) /;
/** The runtime stamps stdout and stderr separately, so a log's time stamps can be out of order by this much. */
const DISORDER = SECOND;

/** Reads a container's stamped log across broken streams, so that each line comes once. */
export class LogCursor {
  /** The stamp of the last line that was delivered. */
  position: string;
  #skipping = false;

  constructor(position: string) {
    this.position = position;
  }

  /** Begins a new stream, and returns the time from which to ask for it. */
  rewind(): string | undefined {
    this.#skipping = this.position !== "";
    const at = Date.parse(this.position);
    return Number.isNaN(at) ? undefined : new Date(at - DISORDER).toISOString().replace(/\.\d+/, "");
  }

  /** The text of the lines that have not been delivered yet. */
  advance(lines: string[]): string {
    let text = "";
    for (const line of lines) {
      const prefix = STAMP.exec(line)?.[0] ?? "";
      const stamp = prefix.trimEnd();
      if (this.#skipping) {
        const passed = Date.parse(stamp) > Date.parse(this.position) + DISORDER;
        this.#skipping = !passed && stamp !== this.position;
        if (!passed) continue;
        text += "Berth: the node rotated this step's log while it could not be read, so lines may be missing here\n";
      }
      if (stamp) this.position = stamp;
      text += `${line.slice(prefix.length)}\n`;
    }
    return text;
  }
}
