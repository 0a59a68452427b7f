import { randomInt } from "node:crypto";
import type { Stage } from "../../shared/protocol/messages.ts";
import type { Room } from "../../shared/pods/room.ts";
import type { PodView } from "../../shared/pods/pod-view.ts";
import type { JobRef } from "./job.ts";

/** What the leader knows of one berth. Times are those at which this leader learnt of a thing. */
export interface Berth {
  id: string;
  set: string;
  pool: string;
  node: string;
  revision: string;
  room: Room;
  madeAt: number;
  /** The lease's answer was lost, so its pod may or may not come. */
  doubted?: boolean;
  /** The last view, which stays once the pod is gone. */
  pod?: PodView;
  goneAt?: number;
  exitedAt?: number;
  stage?: Stage;
  stageAt: number;
  /** `maybe` after a restart of ours, or after a call whose answer was lost. */
  registration: "none" | "maybe" | "removed";
  /** It was registered ahead of its supervisor's request, which is tried once. */
  anticipated?: boolean;
  /** When its supervisor got the registration. */
  registeredAt?: number;
  runnerId?: number;
  /** When GitHub last said that the runner has a job. */
  takenAt?: number;
  job?: JobRef;
  completedAt?: number;
  /** GitHub failed the job after its node was lost, so it gave the runner up. */
  givenUp?: boolean;
  /** It is on its way out, and can no longer register. */
  retiring?: boolean;
  lost?: boolean;
  /** Its outcome has been counted. */
  settled?: boolean;
  /** GitHub refused to remove the runner; do not ask again before this. */
  holdUntil?: number;
}

export type Phase = "starting" | "idle" | "busy" | "leaving" | "ended";

export function hasTakenJob({ stage, takenAt, pod, completedAt }: Berth): boolean {
  const seen = stage === "busy" || stage === "done" || stage === "stopped";
  return seen || takenAt !== undefined || completedAt !== undefined || pod?.protected === true;
}

export function phaseOf(berth: Berth): Phase {
  const { stage, pod } = berth;
  if (berth.lost || berth.goneAt !== undefined || pod?.exit) return "ended";
  if (berth.completedAt !== undefined || stage === "done" || stage === "stopped") return "leaving";
  if (hasTakenJob(berth)) return "busy";
  if (berth.retiring || pod?.deleting) return "leaving";
  return stage === "idle" ? "idle" : "starting";
}

/** Without vowels, so that no id spells a word. */
const ALPHABET = "bcdfghjklmnpqrstvwxz2456789";
const SUFFIX_LENGTH = 8;

const prefixOf = (pool: string) => `${pool.toLowerCase().replaceAll(/[._]/g, "-")}-`;

/** Names the lease, the pod and the runner. It is never used again. */
export function newId(pool: string): string {
  return prefixOf(pool) + Array.from({ length: SUFFIX_LENGTH }, () => ALPHABET[randomInt(ALPHABET.length)]).join("");
}

export function isIdOf(pool: string, name: string): boolean {
  return name.startsWith(prefixOf(pool)) && name.length === prefixOf(pool).length + SUFFIX_LENGTH;
}
