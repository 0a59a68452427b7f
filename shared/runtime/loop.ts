import { messageOf } from "./errors.ts";
import type { Logger } from "./log.ts";
import { onAbort } from "./abort.ts";

/**
 * Runs `pass` soon after each call of the returned function, and every `periodMs` besides. Calls coalesce, and a pass
 * is followed by a rest of four times its length, so a busy loop leaves most of the thread to I/O.
 */
export function startLoop(pass: () => void, periodMs: number, log: Logger, signal: AbortSignal): () => void {
  let pending = false;
  let restUntil = 0;
  const run = () => {
    pending = false;
    if (signal.aborted) return;
    const start = performance.now();
    try {
      pass();
    } catch (error) {
      log.error({ stack: (error as Error).stack }, `a pass failed: ${messageOf(error)}`);
    }
    restUntil = start + 5 * (performance.now() - start);
  };
  const wake = () => {
    if (pending) return;
    pending = true;
    const rest = restUntil - performance.now();
    if (rest > 1) setTimeout(run, rest);
    else setImmediate(run);
  };
  const timer = setInterval(wake, periodMs);
  onAbort(signal, () => clearInterval(timer));
  return wake;
}

/** Caches the result of `compute` for ten times as long as it took, so that callers use at most a tenth of the thread. */
export function sparingly<T>(compute: () => T): () => T {
  let last: { value: T; until: number } | undefined;
  return () => {
    const start = performance.now();
    if (!last || start >= last.until) last = { value: compute(), until: start + 10 * (performance.now() - start) };
    return last.value;
  };
}
