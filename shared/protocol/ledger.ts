// The format of the ledger, a ConfigMap. Later releases must read what earlier ones wrote.
import type { V1ConfigMap } from "@kubernetes/client-node";
import type { Pool } from "../config/schema.ts";

export const LEDGER_KEY = {
  scaleSets: "sets.json",
  reruns: "reruns.json",
  config: "last-good.yaml",
  drain: "drain",
} as const;

/**
 * A scale set that a pool has used or found. It holds enough to delete the scale set after the pool has been removed.
 */
export interface ScaleSetRecord extends Pick<Pool, "name" | "github" | "runnerGroup" | "proxy" | "githubServerTLS"> {
  /** Something else, such as ARC, was serving the scale set. */
  foreign?: boolean;
  id?: number;
  /** Lets the next leader close a session that a crash left open. */
  sessionId?: string;
}

/** Enough to name a job to a person and to find its run. */
export interface JobRef {
  name: string;
  owner: string;
  repository: string;
  runId: number;
}

/** A job that was lost to infrastructure, and waits for its run to complete. */
export interface RerunIntent {
  /** The pool's key. */
  set: string;
  runner: string;
  lostAt: number;
  job?: JobRef;
}

/** By pool key. */
export function scaleSetsIn(ledger: V1ConfigMap | undefined): Record<string, ScaleSetRecord> {
  return JSON.parse(ledger?.data?.[LEDGER_KEY.scaleSets] ?? "{}");
}
