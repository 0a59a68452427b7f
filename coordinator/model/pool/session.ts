import type { JobMessage, Statistics } from "../../../shared/github/wire.ts";

/** What a pool and GitHub have told each other. */
export interface SessionState {
  /** Unset until GitHub has first answered. */
  readonly statistics?: Statistics;
  /** When GitHub last answered a poll. */
  readonly answeredAt?: number;
  /** How many jobs the next poll asks for, those that are already assigned included. */
  readonly capacity: number;
}

export type SessionEvent =
  | { type: "poll-answered" }
  | { type: "statistics-received"; statistics: Statistics; messages: JobMessage[] }
  | { type: "capacity-decided"; capacity: number };

export const NO_SESSION: SessionState = { capacity: 0 };

export function sessionAfter(session: SessionState, event: SessionEvent, now: number): SessionState {
  switch (event.type) {
    case "poll-answered":
      return { ...session, answeredAt: now };
    case "statistics-received": {
      // GitHub's statistics have been seen at zero in the same answer as new assignments.
      const totalAssignedJobs = Math.max(event.statistics.totalAssignedJobs, openAssignments(event.messages));
      return { ...session, statistics: { ...event.statistics, totalAssignedJobs } };
    }
    case "capacity-decided":
      return { ...session, capacity: event.capacity };
  }
}

function openAssignments(messages: JobMessage[]): number {
  const jobs = new Set<string>();
  for (const { messageType, jobId } of messages) {
    if (messageType === "JobAssigned") jobs.add(jobId);
    if (messageType === "JobCompleted") jobs.delete(jobId);
  }
  return jobs.size;
}
