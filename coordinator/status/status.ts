import type { Pool } from "../../shared/config/schema.ts";
import type { Room } from "../../shared/pods/room.ts";
import type { Phase } from "../berths/berth.ts";
import type { Outcome } from "../berths/outcome.ts";
import type { Problem } from "../observe/problems.ts";
import type { Mismatch } from "../placement/match.ts";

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

export type WaitReason = "starting" | "paced" | "no-room" | "max-runners" | "failing";

export interface Wait {
  reason: WaitReason;
  jobs: number;
  message: string;
}

export type Obstacle = NodeStatus["state"] | Mismatch["kind"] | "size";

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
  berths: { id: string; pool: string; phase: Phase; job?: JobStatus }[];
}

export interface FailureStatus extends Outcome {
  at: number;
  pool: string;
  berth: string;
  node: string;
  job?: JobStatus;
}
