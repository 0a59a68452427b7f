import { z } from "zod";

const SECOND = 1000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;

/** A wait or a limit that is never reached. Unlike Infinity, it survives JSON. */
export const NEVER = 10 ** 14;

const amount = (initial: number) => z.number().nonnegative().default(initial);
const flag = (initial: boolean) => z.boolean().default(initial);

/**
 * Defaults are github.com's where those are known; "unknown" marks a guess. Waits are measured on the stand-in's
 * clock unless they say "real time", and changing one also moves the waits that have begun.
 */
const schema = z.strictObject({
  /** What exists: `org`, `owner/repo` or `enterprises/slug`. Anything else is a 404. */
  scopes: z.array(z.string()).default(() => ["acme", "acme/shop", "enterprises/acme"]),
  /** Where runners connect. By default, the address on which the JIT call arrived. */
  runnerUrl: z.string().default(""),
  /** Holds actions as `OWNER/REPO`, for the jobs that do not bring them along. */
  actionsFolder: z.string().default(() => process.env.LAB_ACTIONS ?? ""),

  /** Real time, before each call takes effect. The JIT call takes `jitLatencyMs` on top. */
  latencyMs: amount(0),
  jitLatencyMs: amount(0),

  adminTokenMs: amount(15 * MINUTE),
  queueTokenMs: amount(50 * MINUTE),
  /** Of installation and registration tokens. */
  restTokenMs: amount(HOUR),
  /** Each registration token is refused this many times before it works. */
  propagationTries: amount(0),
  propagationStatus: z.literal([401, 403]).default(401),

  /** REST calls a credential may make in each window. */
  restLimit: amount(5000),
  restWindowMs: amount(HOUR),
  /** JIT configs a scope may make in any window. The shape of the refusal is unknown. */
  registrationLimit: amount(1500),
  registrationWindowMs: amount(5 * MINUTE),
  registrationLimitStatus: z.literal([403, 429]).default(429),

  byteOrderMark: flag(false),
  serviceUrlQuery: flag(false),
  queueUrlQuery: flag(true),
  emptyQueueUrl: flag(false),
  runnerSettingKey: z.enum(["RunnerSetting", "runnerSetting"]).default("RunnerSetting"),
  /** Off, as on older GHES, every label but the first is dropped without an error. */
  customLabels: flag(true),
  /** Whether PATCH changes labels (unknown). */
  patchLabels: flag(false),
  stillRunningStatus: z.literal([400, 409]).default(400),
  unknownRunnerStatus: z.literal([204, 404]).default(204),

  pollHoldMs: amount(50 * SECOND),
  /** How long a session that has stopped polling blocks a new one (unknown). */
  sessionHoldMs: amount(15 * SECOND),
  /** What becomes of job messages beyond the 50 of one envelope. Offers are always kept. */
  backlog: z.enum(["truncated", "kept"]).default("truncated"),
  /** Adds a message of a type that no client knows to each envelope. */
  unknownMessages: flag(false),
  statisticsLagMs: amount(0),
  /** How long a runner has had its job when `JobStarted` is queued. */
  startedLagMs: amount(0),

  /** `acquire` is GHES: jobs are offered, and assigned only by `acquirejobs`. */
  mode: z.enum(["direct", "acquire"]).default("direct"),
  /** Jobs granted by one `acquirejobs`. The others are offered again. */
  acquireLimit: amount(NEVER),
  /** Whether `X-ScaleSetMaxCapacity` counts (unknown for GHES). */
  honourCapacity: flag(true),
  /** How long after a poll its capacity still draws jobs, while the session is open (unknown). */
  capacityMemoryMs: amount(MINUTE),
  /** Between matching scale sets with room: fill the oldest first, or the least loaded. */
  split: z.enum(["uneven", "even"]).default("uneven"),
  /** Which waiting job meets which idle runner. */
  pairing: z.enum(["oldest", "random"]).default("oldest"),
  /** An offered or assigned job that no runner has taken is withdrawn after this. */
  assignmentMs: amount(5 * MINUTE),
  /** The dip between a withdrawal and the job's return to the queue (unknown). */
  reassignDelayMs: amount(SECOND),
  /** A job withdrawn this many times is cancelled (unknown). */
  maxAssignments: amount(NEVER),
  /** Whether a withdrawn job keeps its `jobId` (unknown). */
  stableJobId: flag(true),
  queueLimitMs: amount(24 * HOUR),

  /** A job sent to a runner that does not take it is withdrawn after this. */
  pickupMs: amount(MINUTE),
  /** A job whose runner vanished fails after this. */
  leaseMs: amount(10 * MINUTE),
  /** Real time: how long a runner's poll is held. */
  runnerPollHoldMs: amount(50 * SECOND),
  /** Real time. A runner has vanished if its connection closes, or no poll follows within this of a full hold. */
  runnerPollGapMs: amount(15 * SECOND),
  /** How long an idle runner that vanished is still sent a job (unknown). */
  vanishedIdleMs: amount(0),
  /** Real time, at the runner: how long a cancelled job may wind down. */
  cancelTimeoutMs: amount(5 * MINUTE),
  /** How long after it was made a JIT config can connect (unknown). */
  jitValidMs: amount(HOUR),
  /** Lets a runner that went offline without a job connect again. The second use is recorded either way. */
  reusableJit: flag(false),
  offlineRunnerMs: amount(24 * HOUR),
  /** An idle runner is removed after this (unknown; some users saw a few minutes). */
  idleRunnerMs: amount(NEVER),
  minRunnerVersion: z.string().default("2.329.0"),
});

export type Settings = z.infer<typeof schema>;

/** Fills in the defaults. Throws on an unknown key or a bad value. */
export function parseSettings(given: unknown): Settings {
  const parsed = schema.safeParse(given);
  if (!parsed.success) throw new Error(`Bad settings for the GitHub stand-in:\n${z.prettifyError(parsed.error)}`);
  return parsed.data;
}
