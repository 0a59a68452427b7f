// What passes between the listener and its worker process.
import type { JobMessage, Result } from "./protocol.ts";

export interface Assignment {
  job: JobMessage;
  root: string;
  runnerName: string;
  workFolder: string;
}

/** The first order is the assignment. */
export type Order = Assignment | "cancel" | "shutdown";

/** Any other exit code of the worker is a crash. */
export const WORKER_EXIT: Record<Result, number> = { succeeded: 100, failed: 102, canceled: 103 };

export const resultWord = (result: string): string => result[0]!.toUpperCase() + result.slice(1);
