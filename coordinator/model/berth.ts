// What the leader knows of one berth. Only `transition` in berth-transition.ts changes it.
// Each time is the one at which this leader learnt of a thing.
import type { PodView } from "../../shared/pods/pod-view.ts";
import type { Room } from "../../shared/pods/room.ts";
import type { JobRef } from "../../shared/protocol/ledger.ts";
import type { Stage } from "../../shared/protocol/messages.ts";
import type { Outcome, ReportedPhase } from "../../shared/protocol/status.ts";

/** What is fixed when a berth is made. */
export interface BerthSpec {
  /** Also the name of its runner, and of the runner pod. */
  readonly id: string;
  readonly poolKey: string;
  /** The pool's name. */
  readonly pool: string;
  readonly namespace: string;
  readonly node: string;
  /** The revision of the pool's shape from which it was made. */
  readonly revision: string;
  readonly room: Room;
  readonly createdAt: number;
}

/** One pod of a berth, as far as our watch has shown it. */
export type TrackedPod = Readonly<
  | { state: "requested"; view?: undefined }
  /** The agent's answer to the launch was lost, so the pod may or may not come. */
  | { state: "in-doubt"; view?: undefined }
  | { state: "present"; view: PodView }
  | { state: "gone"; view: PodView; goneAt: number }
>;

/** The runner's registration at GitHub. */
export type RegistrationState = Readonly<
  | { state: "none" }
  /**
   * GitHub has been asked for one, or an earlier leader may have asked. `refusedAt` is when GitHub last refused to
   * remove it, because the runner had a job.
   */
  | { state: "possible"; runnerId?: number; refusedAt?: number }
  | { state: "removed" }
>;

/** What a berth has in every phase. */
export interface BerthFacts extends BerthSpec {
  readonly runnerPod: TrackedPod;
  /** What the supervisor last reported. */
  readonly stage: Stage | undefined;
  readonly registration: RegistrationState;
  /** When the supervisor got its JIT config. */
  readonly registeredAt: number | undefined;
  /** Set once. A berth that fails before its job has its outcome while it is still retiring. */
  readonly outcome: Outcome | undefined;
}

/** The one job that a berth's runner has taken. */
export interface Job {
  readonly takenAt: number;
  /** Unset until a message from GitHub names the job. */
  readonly ref?: JobRef;
  /** When GitHub last said that the runner has the job. */
  readonly confirmedAt?: number;
  /** How GitHub ended the job. `given-up`: it failed the job while the berth's node was lost. */
  readonly completion?: "reported" | "given-up";
}

/**
 * The phases of a berth that has not ended:
 *
 *     starting -> idle -> busy -> finishing
 *         \        |       ^
 *          +-> retiring ---+   (if GitHub has given the runner a job after all)
 *
 * Phases can be skipped, as when a new leader finds a berth that is already busy.
 */
export type Progress = Readonly<
  | { phase: "starting" }
  /** The runner listens for a job. */
  | { phase: "idle"; since: number }
  /** The berth is being removed without having had a job, and can no longer register. */
  | { phase: "retiring"; reason: string }
  | { phase: "busy"; job: Job }
  /** The job is over, and the runner has yet to exit. */
  | { phase: "finishing"; job: Job; since: number }
>;

/** The runner has exited, its pod is gone, or its node is lost. */
export interface Ended {
  readonly phase: "ended";
  readonly since: number;
  /** How far the berth had come. Late news of its job still moves this on, and it resumes here if its node returns. */
  readonly last: Progress;
  readonly nodeLost: boolean;
  /** The coordinator has deleted the berth's pods, in place of the agent. */
  readonly podsRemoved: boolean;
}

export type Berth = BerthFacts & (Progress | Ended);
export type BerthIn<Phase extends Berth["phase"]> = Extract<Berth, { phase: Phase }>;

/** A berth that this leader is about to launch. */
export function newBerth(spec: BerthSpec): BerthIn<"starting"> {
  return {
    ...spec,
    runnerPod: { state: "requested" },
    stage: undefined,
    registration: { state: "none" },
    registeredAt: undefined,
    outcome: undefined,
    phase: "starting",
  };
}

/** A berth that is known only from its pod. An earlier leader may have registered its runner. */
export function adoptedBerth(spec: BerthSpec): BerthIn<"starting"> {
  return { ...newBerth(spec), registration: { state: "possible" } };
}

export function jobOf(berth: Berth): Job | undefined {
  const progress = berth.phase === "ended" ? berth.last : berth;
  return progress.phase === "busy" || progress.phase === "finishing" ? progress.job : undefined;
}

export const isNodeLost = (berth: Berth): boolean => berth.phase === "ended" && berth.nodeLost;

export function reportedPhase({ phase }: Berth): ReportedPhase {
  return phase === "retiring" || phase === "finishing" ? "leaving" : phase;
}
