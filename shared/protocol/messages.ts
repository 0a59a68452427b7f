import type { V1Pod } from "@kubernetes/client-node";
import * as z from "zod";
import { Refusal } from "../runtime/errors.ts";

// Every message ignores fields that it does not know, since versions mix during a rollout. No schema is recursive, so
// the schemas are also the limit on nesting.

/** Parses a message from a peer. An error names the field's path but not its value, which could be a secret. */
export function parseMessage<T>(schema: z.ZodType<T>, params: unknown): T {
  const result = schema.safeParse(params);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  throw new Refusal(`${issue?.path.join(".").slice(0, 200) || "message"}: ${issue?.message}`);
}

const room = z.record(z.string().max(317), z.number());

/** What the supervisor has seen of its runner, in order. `stopped` means that it ended a busy runner for a deadline. */
export const stageSchema = z.enum(["unregistered", "registered", "idle", "busy", "done", "stopped"]);
export type Stage = z.infer<typeof stageSchema>;

/** A filler's namespace and labels. The pod that replaces it will have the same, and a fence keeps that one out. */
const fillerKindSchema = z.object({
  namespace: z.string().max(63),
  labels: z.record(z.string().max(317), z.string().max(63)),
});
export type FillerKind = z.infer<typeof fillerKindSchema>;
export const MOST_FILLER_KINDS = 32;

/** What an agent tells the coordinator about its node. */
export const advertSchema = z.object({
  os: z.string().max(32),
  arch: z.string().max(32),
  allocatable: room,
  /** Allocatable less the DaemonSet and static pods, which never leave: the largest berth that can ever fit. */
  attainable: room,
  /** Allocatable less the requests of all pods that are bound. */
  free: room,
  /** Held by scouts, ushers and fillers. */
  reclaimable: room,
  /** Other people's pods of negative priority, such as overprovisioning. */
  fillers: z.object({ room, kinds: z.array(fillerKindSchema).max(MOST_FILLER_KINDS) }),
  /** Measured use of the whole node, from 0 to 1. */
  load: z.object({ cpu: z.number(), memory: z.number() }),
  /** Why the agent admits nothing. */
  closed: z.string().max(200).optional(),
  /** The berths that `free` has counted, with each one's stage once its supervisor has reported. */
  berths: z.record(z.string().max(63), stageSchema.nullable().catch(null)),
  /** Why the last hand-over of room to a workflow pod failed. */
  resizeProblem: z.string().max(2000).optional(),
});
export type Advert = z.infer<typeof advertSchema>;

export const launchRequestSchema = z.object({
  id: z.string(),
  room,
  /** Earlier launches on this node whose pods may not be bound yet. */
  pending: z.record(z.string(), room),
  pod: z.custom<V1Pod>((pod) => typeof pod === "object" && pod !== null),
});
export type LaunchRequest = z.infer<typeof launchRequestSchema>;

/** A launch is declined either because of the node, or because the API server refused its pod. */
export type LaunchAnswer = { accepted: true } | { accepted: false; cause: "node" | "pod"; message: string };

/** A supervisor sends the same nonce with each retry. A request with another nonce is a second one, and is refused. */
export const registerSchema = z.object({ nonce: z.string().max(64) });
export const relayedRegisterSchema = registerSchema.extend({ berth: z.string().max(63) });

/** Secrets for one runner. They live in memory only. */
export interface Registration {
  jitConfig: string;
  env: Record<string, string>;
}

export type CoordinatorApi = {
  advert(advert: Advert): void;
  register(request: z.infer<typeof relayedRegisterSchema>): Registration;
};

export type AgentApi = {
  /** Launches a berth. The name on the wire stays, since versions mix during a rollout. */
  lease(request: LaunchRequest): LaunchAnswer;
};
