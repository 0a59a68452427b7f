// What a runner and GitHub say to each other: the parts of the real runner's broker protocol that the lab uses.
import type { ContextData, Token } from "./tokens.ts";

export const RUNNER_VERSION = "2.336.0";

export type Result = "succeeded" | "failed" | "canceled";
export type StepResult = Result | "skipped";
export type Env = Record<string, string>;

export type BrokerErrorKind =
  "RunnerNotFound" | "RunnerVersionTooOld" | "RunnerSessionInvalid" | "AcknowledgeJobNotFound";

/** The body is JSON: a `JobRequest` or a `JobCancellation`. */
export interface BrokerMessage {
  messageType: "RunnerJobRequest" | "JobCancellation";
  body: string;
}

export interface JobRequest {
  runner_request_id: string;
  run_service_url: string;
  should_acknowledge: boolean;
}

export interface JobCancellation {
  jobId: string;
  /** How long the job may wind down, as hh:mm:ss. */
  timeout: string;
}

export type Reference =
  | { type: "script" }
  | { type: "containerRegistry"; image: string }
  | { type: "repository"; repositoryType: "self"; path: string }
  | { type: "repository"; repositoryType: "GitHub"; name: string; ref: string; path?: string };

export interface StepMessage {
  type: "action";
  id: string;
  name: string;
  /** The step's key in the `steps` context. */
  contextName: string;
  reference: Reference;
  condition: string;
  displayNameToken?: Token;
  /** A script has `script`, `shell` and `workingDirectory`. */
  inputs?: Token;
  environment?: Token;
  continueOnError?: Token;
  timeoutInMinutes?: Token;
  background?: boolean;
}

export interface Endpoint {
  name: "SystemVssConnection";
  url: string;
  authorization: { scheme: "OAuth"; parameters: { AccessToken: string } };
  data: { FeedStreamUrl: string; ResultsServiceUrl: string };
}

export interface JobMessage {
  messageType: "RunnerJobRequest";
  plan: { planId: string };
  timeline: { id: string };
  jobId: string;
  jobDisplayName: string;
  jobName: string;
  jobContainer?: Token;
  jobServiceContainers?: Token;
  jobOutputs?: Token;
  requestId: number;
  lockedUntil: string;
  resources: { endpoints: [Endpoint] };
  contextData: Record<string, ContextData>;
  environmentVariables: Token[];
  fileTable: string[];
  mask: [];
  steps: StepMessage[];
  /** Those that are secret make up the `secrets` context. */
  variables: Record<string, { value: string; isSecret?: boolean }>;
}

/** The lab's own variable in a job message: the JSON of a `Simulation`, for runners that run no steps. */
export const SIMULATION_VARIABLE = "lab.simulate";

export interface Simulation {
  ms: number;
  result?: Result;
}

export interface Annotation {
  /** NOTICE, WARNING or FAILURE, in any case. */
  level: string;
  message: string;
}

/** A step in `completejob`. Times are in ISO 8601. */
export interface StepRecord {
  external_id: string;
  number: number;
  name: string;
  conclusion?: StepResult;
  started_at?: string;
  completed_at?: string;
  annotations?: Annotation[];
}

export interface Completion {
  conclusion: Result;
  outputs?: Record<string, { value: string }>;
  stepResults?: StepRecord[];
  /** Those of no step. */
  annotations?: Annotation[];
}

/** A step in `WorkflowStepsUpdate`, where the conclusion is a number. */
export type StepUpdate = Omit<StepRecord, "conclusion" | "annotations"> & { status: number; conclusion: number };

export const STEP_STATUS = { inProgress: 3, completed: 6 };
export const STEP_CONCLUSION: Record<StepResult, number> = { succeeded: 2, failed: 3, canceled: 4, skipped: 7 };

export const TWIRP = {
  updateSteps: "twirp/github.actions.results.api.v1.WorkflowStepUpdateService/WorkflowStepsUpdate",
  receiver: "twirp/results.services.receiver.Receiver",
};

/** One message of the live console. `startLine` counts from 1 in the step's log. */
export interface FeedLines {
  stepId: string;
  value: string[];
  startLine: number;
}

/** The live console cuts longer lines short. */
export const FEED_LINE_LENGTH = 1024;

/** A JWT in shape only: nothing in the lab checks a runner's or a job's signature. */
export function unsignedJwt(claims: object): string {
  const parts = [{ typ: "JWT", alg: "RS256" }, claims, "unsigned"];
  return parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
}
