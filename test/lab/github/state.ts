import type { Clock } from "./clock.ts";
import type { Job, Run } from "./job.ts";
import type { RunnerSession } from "./runner-session.ts";
import type { Settings } from "./settings.ts";

export interface RunnerGroup {
  id: number;
  name: string;
  /** Absent: the group exists in every scope. */
  scope?: string;
  allowsPublicRepositories: boolean;
}

export interface Statistics {
  totalAvailableJobs: number;
  totalAcquiredJobs: number;
  totalAssignedJobs: number;
  totalRunningJobs: number;
  totalRegisteredRunners: number;
  totalBusyRunners: number;
  totalIdleRunners: number;
}

export interface Session {
  id: string;
  scaleSetId: number;
  ownerName: string;
  /** The start or end of its last call. */
  seenAt: number;
  /** One function for each poll that is being held. Calling it ends the hold. */
  polls: Set<() => void>;
  /** From the last poll. Undefined before the first. */
  capacity?: number;
}

export interface QueueMessage {
  messageType: string;
  [field: string]: unknown;
}

export interface ScaleSet {
  id: number;
  scope: string;
  name: string;
  group: RunnerGroup;
  labels: string[];
  runnerSetting: Record<string, unknown>;
  createdAt: number;
  session?: Session;
  /** By `runnerRequestId`. */
  offered: Map<number, Job>;
  /** Assigned, with no runner yet. */
  waiting: Set<Job>;
  /** Sent to a runner, or running. */
  running: Set<Job>;
  runners: Set<Runner>;
  idle: Set<Runner>;
  /** Messages that are in no envelope yet. */
  backlog: QueueMessage[];
  /** Delivered and not acknowledged. */
  envelope?: { id: number; body: string };
  /** Oldest first; the first is the one on show. */
  history: { at: number; statistics: Statistics }[];
  /** Added to `totalAssignedJobs` for as long as the set lives. */
  phantomJobs: number;
}

/** A registration. It stays in `State.registrations` after its removal. */
export interface Runner {
  id: number;
  name: string;
  scope: string;
  scaleSetId: number;
  state: "offline" | "idle" | "busy" | "removed";
  createdAt: number;
  connectedAt?: number;
  removedAt?: number;
  removedBy?: "api" | "job completed" | "lease ended" | "expiry" | "scale set deleted" | "test";
  /** Attempts to connect with its JIT config, refused ones included. More than 1 is a second use. */
  uses: number;
  version?: string;
  job?: Job;
  session?: RunnerSession;
}

export interface State {
  settings: Settings;
  clock: Clock;
  groups: RunnerGroup[];
  scaleSets: Map<number, ScaleSet>;
  jobs: Map<number, Job>;
  runs: Map<number, Run>;
  /** The registrations that exist now. */
  runners: Map<number, Runner>;
  registrations: Runner[];
  /** The jobs that runners have taken, by `jobId`. */
  acquired: Map<string, Job>;
}

export function createState(settings: Settings, clock: Clock): State {
  return {
    settings,
    clock,
    groups: [{ id: 1, name: "Default", allowsPublicRepositories: true }],
    scaleSets: new Map(),
    jobs: new Map(),
    runs: new Map(),
    runners: new Map(),
    registrations: [],
    acquired: new Map(),
  };
}

/** GitHub compares names of scopes, groups, scale sets and labels without regard to case. */
export const sameName = (a: string, b: string) => a.toLowerCase() === b.toLowerCase();
