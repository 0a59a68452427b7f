import pRetry from "p-retry";
import { Refusal } from "./errors.ts";

export interface Persistence {
  signal: AbortSignal;
  maxDelay?: number;
  onError?: (error: Error) => void;
}

/** Tries, with growing and jittered delays, until `work` succeeds, is refused, or the signal aborts. */
export function persist<T>(work: () => Promise<T>, { signal, maxDelay = 2000, onError }: Persistence): Promise<T> {
  // p-retry gives up on a TypeError, which is also how HTTP clients report a broken connection.
  const attempt = () =>
    work().catch((error: unknown) => {
      throw error instanceof TypeError ? new Error(error.message, { cause: error.cause }) : error;
    });
  return pRetry(attempt, {
    signal,
    retries: Number.POSITIVE_INFINITY,
    minTimeout: 50,
    maxTimeout: maxDelay,
    randomize: true,
    shouldRetry: ({ error }) => !(error instanceof Refusal),
    onFailedAttempt: ({ error }) => {
      if (!signal.aborted) onError?.(error);
    },
  });
}
