import { setImmediate } from "node:timers/promises";
import { childController } from "../../shared/runtime/abort.ts";
import { pause, SECOND } from "../../shared/runtime/time.ts";
import type { Call } from "../runner/hook-protocol.ts";
import { readFifo } from "./fifo.ts";

/** How much is still relayed after a step has exited. A pipe holds far less, so any more comes from a daemon. */
const AFTER_EXIT_BYTES = 4 * 1024 * 1024;
/** How long output is still relayed after a step has exited, for a `tee` or the like that outlives it. */
const AFTER_EXIT = SECOND;

export interface Relay {
  /** Resolves when no process holds the FIFO any longer, so that another step can use it. */
  closed: Promise<void>;
  /** To be called when the step has exited; resolves when its output is out. */
  finish(): Promise<void>;
}

/**
 * Relays one output stream of a step, at the runner's pace. It is a FIFO because `echo >/dev/stderr` would truncate a
 * regular file. A daemon may keep it open after the step: its output is then read and dropped, so it never blocks.
 */
export function relayOutput(path: string, stream: 1 | 2, call: Call): Relay {
  const fifo = readFifo(path);
  const closed = new Promise<void>((resolve) => fifo.on("error", () => {}).on("close", () => resolve()));
  let allowance: number | undefined;
  fifo.on("data", (chunk: Buffer) => {
    if (allowance !== undefined && (allowance -= chunk.length) < 0) return;
    const drained = call.write(stream, chunk);
    if (!drained || allowance !== undefined) return;
    fifo.pause();
    void drained.then(() => fifo.resume());
  });
  return {
    closed,
    async finish() {
      allowance = AFTER_EXIT_BYTES;
      fifo.resume();
      const finished = childController();
      // Node runs timers before reads. After a stall the timer can fire with output unread, so reads get one more turn.
      await Promise.race([closed, pause(AFTER_EXIT, finished.signal).then(() => setImmediate())]);
      finished.abort();
      allowance = 0;
    },
  };
}
