import type { Outcome } from "../../shared/protocol/status.ts";
import type { Berth } from "../model/berth.ts";
import type { StartsEvent } from "../model/pool/starts.ts";

export type Consequence =
  /** Count the outcome, and show it to people if it is a failure. */
  { type: "report" } | { type: "rerun" } | { type: "pause-node" } | { type: "tell-pool"; event: StartsEvent };

export interface OutcomeCircumstances {
  /** The revision that the berth's pool makes now, if it makes any. */
  revision: string | undefined;
  /** Scouts, fences or ushers have existed since the berth was launched. */
  hadPausePods: boolean;
}

const NO_ROOM = /Insufficient|Too many pods/;

/** What follows from a berth's outcome. */
export function consequencesOf(berth: Berth, outcome: Outcome, circumstances: OutcomeCircumstances): Consequence[] {
  // The scheduler gives room that comes free to a pending scout about as fast as to a new runner pod. Neither the pool
  // nor the node is at fault then, and a later pass clears the room again.
  const lostToScout = outcome.kind === "refused" && circumstances.hadPausePods && NO_ROOM.test(outcome.message);
  if (lostToScout) return [{ type: "pause-node" }];

  const consequences: Consequence[] = [{ type: "report" }];
  if (outcome.kind === "lost") consequences.push({ type: "rerun" });
  // A berth of an earlier revision says nothing about the pods that the pool makes now.
  const event = berth.revision === circumstances.revision ? poolEventFor(berth, outcome) : undefined;
  if (event) consequences.push({ type: "tell-pool", event });
  return consequences;
}

function poolEventFor({ node, createdAt }: Berth, { kind, message }: Outcome): StartsEvent | undefined {
  switch (kind) {
    case "done":
      return { type: "berth-worked", node, createdAt };
    case "refused":
      return { type: "node-refused", node, createdAt };
    case "failed-to-start":
      return { type: "berth-failed", node, createdAt, message };
    default:
      return undefined;
  }
}

/** An outdated runner is refused only after it has begun to listen, so being idle proves nothing at first. */
const PROVEN_IDLE_MS = 5000;

/** Whether a berth shows, before it has ended, that its pool's pods can start on its node. */
export function hasWorked(berth: Berth, now: number): boolean {
  return berth.phase === "busy" || (berth.phase === "idle" && now - berth.since > PROVEN_IDLE_MS);
}
