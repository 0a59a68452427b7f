import type { Pool } from "../config/schema.ts";
import type { Room } from "../pods/room.ts";

/** What the leader tells people. Times are milliseconds since the epoch; rooms are in millicores and bytes. */
export interface Status {
  now: number;
  leader: string;
  /** An uninstall, or `berth drain`, has stopped all pools. */
  draining: boolean;
  pools: PoolStatus[];
  nodes: NodeStatus[];
  problems: Problem[];
  /** The newest last. */
  failures: FailureStatus[];
}

export type Topic =
  "Config" | "Agents" | "GitHub" | "Labels" | "Pods" | "Start" | "Registration" | "Scouts" | "Rerun" | "Removal";

/** Something that is wrong now, with the whole release or with one pool. */
export interface Problem {
  topic: Topic;
  pool?: string;
  /** The pool's key, as in the label `berth.dev/set`. */
  set?: string;
  message: string;
  since: number;
}

/** A berth's phase as users see it. */
export type ReportedPhase = "starting" | "idle" | "busy" | "leaving" | "ended";

/**
 * How a berth ended.
 * - `done`: its runner saw a job through, whatever the job's result.
 * - `unused`: it left without having had a job.
 * - `refused`: the node had no room after all.
 * - `failed-to-start`: a fault of the pool kept its runner from starting.
 * - `crashed`: the job took its runner down.
 * - `lost`: infrastructure took the runner down during its job.
 */
export interface Outcome {
  kind: "done" | "unused" | "refused" | "failed-to-start" | "crashed" | "lost";
  message: string;
}

export type WaitReason = "starting" | "paced" | "no-room" | "max-runners" | "failing";

export interface Wait {
  reason: WaitReason;
  jobs: number;
  message: string;
}

export type Obstacle = NodeStatus["state"] | "platform" | "selector" | "taint" | "size";

export interface JobStatus {
  name: string;
  url: string;
}

export interface PoolStatus extends Pick<Pool, "name" | "mode" | "os" | "intake" | "minRunners" | "maxRunners"> {
  /** One berth. Unset while the pool's pods are refused. */
  room?: Room;
  waiting: number;
  starting: number;
  idle: number;
  busy: number;
  leaving: number;
  scouts: number;
  waits: Wait[];
  /** The nodes that would hold one berth if they were empty, and why the others would not. */
  fit: { nodes: number; others: string; obstacles: Obstacle[] };
  notes: string[];
  github: {
    url: string;
    healthy: boolean;
    pollAgeSeconds?: number;
    capacity: number;
    assigned: number;
    running: number;
    registered: number;
  };
  /** The latest waits from queued to started. */
  startSeconds: number[];
  /** Some of the jobs that wait. */
  queue: JobStatus[];
}

export interface NodeStatus {
  name: string;
  os: string;
  arch: string;
  state: "open" | "draining" | "not-ready" | "not-opted-in" | "no-agent" | "closed";
  reason?: string;
  /** Together, the node's allocatable. Unset without an agent. */
  room?: Record<"berths" | "neighbours" | "reclaimable" | "free", Room>;
  load?: { cpu: number; memory: number };
  berths: { id: string; pool: string; phase: ReportedPhase; job?: JobStatus }[];
}

export interface FailureStatus extends Outcome {
  at: number;
  pool: string;
  berth: string;
  node: string;
  job?: JobStatus;
}
