// What the runner stand-in and the GitHub stand-in say to each other, over one WebSocket a runner. The protocol is
// the lab's own: only the JIT config's outer shape is GitHub's.

export const RUNNER_VERSION = "2.336.0";
export const LINK_PATH = "/_runner";

export type Result = "succeeded" | "failed" | "canceled";
export type Env = Record<string, string>;

export interface ContainerSpec {
  image: string;
  env?: Env;
  ports?: string[];
  volumes?: string[];
  options?: string;
  credentials?: { username: string; password: string };
  /** Services only, as is `command`. */
  entrypoint?: string;
  command?: string;
}

export interface StepSpec {
  id?: string;
  name?: string;
  /** `success()` (the default), `failure()`, `cancelled()`, `!cancelled()`, `always()`, `true` or `false`. */
  if?: string;
  run?: string;
  shell?: string;
  workingDirectory?: string;
  uses?: string;
  with?: Env;
  env?: Env;
  continueOnError?: boolean;
  timeoutMinutes?: number;
  /** The next step starts at once, so that hook calls overlap. Awaited before the post steps. */
  background?: boolean;
}

/** What a runner needs to do a job. */
export interface Work {
  steps?: StepSpec[];
  env?: Env;
  container?: ContainerSpec;
  services?: Record<string, ContainerSpec>;
  timeoutMinutes?: number;
  /** What a runner would download: `owner/repo@ref` → path in that repository → text. */
  actions?: Record<string, Record<string, string>>;
  /** In place of steps: be busy for `ms`, then end with `result` (by default, succeed). */
  simulate?: { ms: number; result?: Result };
}

export interface JobMessage extends Work {
  id: number;
  name: string;
  key: string;
  repository: string;
  workflow: string;
  eventName: string;
  runId: number;
  runAttempt: number;
}

export interface HookCall {
  command: string;
  /** Null if a signal ended the hook. */
  exitCode: number | null;
  signal: string | null;
  /** From just before the spawn until the hook has exited and its output is read. */
  ms: number;
}

export interface StepReport {
  /** After `continue-on-error`; `outcome` is the result before it. */
  result: Result | "skipped";
  outcome: Result | "skipped";
  /** Of the step's last process, which for a step in a container is the hook. */
  exitCode?: number | null;
  outputs: Env;
  hookCalls: HookCall[];
  ms: number;
}

export type ServiceContexts = Record<string, { id: string | null; network: string | null; ports: Env }>;

export type RunnerMessage =
  | { type: "accept" }
  | { type: "stepStarted"; step: number; name: string; id?: string }
  | { type: "stepEnded"; step: number; report: StepReport }
  /** The runner's own words. A step's output travels in binary frames. */
  | { type: "note"; step?: number; text: string }
  | { type: "services"; services: ServiceContexts }
  | { type: "complete"; result: Result }
  | { type: "bye" };

/** GitHub's reasons to end a link. */
export type Ending =
  | { reason: "completed" | "removed" | "deprecated" | "dismissed" | "invalid_client" | "conflict" }
  | { reason: "crash"; exitCode: number };

export type GitHubMessage =
  | { type: "welcome" }
  | { type: "job"; job: JobMessage }
  | { type: "cancel"; timeoutMs: number }
  | { type: "end"; ending: Ending };

export function encodeOutput(step: number, bytes: Buffer): Buffer {
  const header = Buffer.alloc(4);
  header.writeUInt32BE(step);
  return Buffer.concat([header, bytes]);
}

export function decodeOutput(frame: Buffer): { step: number; bytes: Buffer } {
  return { step: frame.readUInt32BE(0), bytes: frame.subarray(4) };
}
