import * as z from "zod";
import type { Registration, Stage } from "./messages.ts";
import { stageSchema } from "./messages.ts";

// What a runner pod may ask of its agent. The job can read the pod's token, so every request is hostile input.

const text = z.string().max(4096);
/** Linux refuses a single argument or variable that is longer. */
const longText = z.string().max(128 * 1024);
const hostName = z.string().regex(/^[\w.-]{1,253}$/);

const containerSchema = z.object({
  /** For messages. */
  title: text,
  image: z.string().min(1).max(512),
  entryPoint: text.optional(),
  args: z.array(longText).max(1000),
  workingDirectory: text.optional(),
  /** `options:` as the workflow wrote it. */
  options: z.string().max(16 * 1024),
  env: z.array(z.tuple([text, longText])).max(2000),
  /** Variables that apply only where neither `env` nor the pool's template sets them. */
  defaultEnv: z
    .array(z.tuple([text, text]))
    .max(10)
    .optional(),
  ports: z.array(text).max(100),
  registry: z.object({ server: text, username: text, password: z.string().max(16 * 1024) }).optional(),
  /** Sources are paths of the runner's container, or names of volumes. */
  mounts: z.array(z.object({ source: text, target: text, readOnly: z.boolean() })).max(100),
});
export type ContainerRequest = z.infer<typeof containerSchema>;

const dnsSettingsSchema = z.object({
  nameserver: z.union([z.ipv4(), z.ipv6()]),
  searches: z.array(hostName).max(32),
  options: z.array(z.string().max(64)).max(16),
});
export type DnsSettings = z.infer<typeof dnsSettingsSchema>;

export const workflowSchema = z.object({
  job: containerSchema.optional(),
  services: z.array(containerSchema).max(32),
  serviceNames: z.array(hostName).max(64),
  /** The runner pod's DNS settings, if `serviceNames` may lack a name. */
  resolveAnyName: dnsSettingsSchema.optional(),
});
export type WorkflowRequest = z.infer<typeof workflowSchema>;

const stepNumber = z.int().min(1).max(1000);
export const stepSchema = z.object({ step: stepNumber });
export const startStepSchema = stepSchema.extend({ container: containerSchema });
/** The cursor is the time stamp of the last line that has been delivered. */
export const followStepSchema = stepSchema.extend({ cursor: z.string().max(64) });
export const stateSchema = z.object({ stage: stageSchema });

export interface PortMapping {
  /** 0 for any. */
  host: number;
  container: number;
  protocol: "tcp" | "udp";
}

export interface Prepared {
  /** The variables that the job container's `options` set. */
  jobEnv: [string, string][];
  memoryLimit: string;
  /** By service. */
  ports: PortMapping[][];
  notes: string[];
}

/** The pod runs and its services are healthy; or it was lost through no fault of the job, and can be made again. */
export type Readiness = { ip: string; lost?: undefined } | { lost: string };

export type PodApi = {
  state(state: { stage: Stage }): void;
  register(request: { nonce: string }): Registration;
  /** This and the methods below are safe to repeat after a lost answer. */
  prepare(request: WorkflowRequest): Prepared;
  awaitWorkflow(request: WorkflowRequest): Readiness;
  whyEnded(none: null): string;
  release(none: null): void;
  startStep(request: z.infer<typeof startStepSchema>): void;
  followStep(request: z.infer<typeof followStepSchema>): { exitCode: number; trouble?: string };
  removeStep(request: z.infer<typeof stepSchema>): void;
};

export type SupervisorApi = {
  /** When the pod will be ended, or `null` if nothing threatens it any longer. */
  deadline(deadline: { inMs: number; reason: string } | null): void;
  /** A line for the job's log, about a wait. */
  progress(line: string): void;
  /** Lines of a container step. The agent waits for the answer before it sends more. */
  output(output: { step: number; text: string; cursor: string }): void;
};
