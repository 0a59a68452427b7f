import * as z from "zod";

/** An object whose keys may begin in either case. GitHub's own client accepts both, so GitHub may send either. */
function object<Shape extends z.ZodRawShape>(shape: Shape) {
  const lowerFirst = (value: unknown) =>
    value && typeof value === "object"
      ? Object.fromEntries(Object.entries(value).map(([key, v]) => [key.charAt(0).toLowerCase() + key.slice(1), v]))
      : value;
  return z.preprocess(lowerFirst, z.object(shape));
}

const optionalText = z.string().catch("");
const amount = z.number().catch(0);
/** For something that has not happened yet, GitHub sends no time, or one in the year 1. */
const time = optionalText.transform((text) => (Date.parse(text) > 0 ? Date.parse(text) : undefined));

export function read<T>(schema: z.ZodType<T>, body: unknown): T {
  const result = schema.safeParse(body);
  if (result.success) return result.data;
  throw new Error(`GitHub's answer lacks a usable ${result.error.issues[0]?.path.join(".") || "body"}`);
}

export const listOf = <T>(item: z.ZodType<T>) =>
  object({ value: z.array(item).nullish() }).transform(({ value }) => value ?? []);

export const adminSchema = object({ url: z.url(), token: z.string().min(1) });
export const groupSchema = object({ id: z.number() });

const statisticsSchema = object({
  totalAssignedJobs: amount,
  totalRunningJobs: amount,
  totalRegisteredRunners: amount,
});
export type Statistics = z.infer<typeof statisticsSchema>;

export const scaleSetSchema = object({
  id: z.number(),
  labels: z.array(object({ name: z.string() })).catch([]),
});
export type ScaleSet = z.infer<typeof scaleSetSchema>;

export const sessionSchema = object({
  sessionId: z.string().min(1),
  messageQueueUrl: optionalText,
  messageQueueAccessToken: optionalText,
  statistics: statisticsSchema.nullish(),
});
export type Session = z.infer<typeof sessionSchema>;

export const runnerSchema = object({ id: z.number(), runnerScaleSetId: amount });
export const jitSchema = object({ runner: runnerSchema, encodedJITConfig: z.string().min(1) });

const jobMessageSchema = object({
  messageType: optionalText,
  runnerRequestId: amount,
  jobId: optionalText,
  ownerName: optionalText,
  repositoryName: optionalText,
  workflowRunId: amount,
  jobDisplayName: optionalText,
  queueTime: time,
  scaleSetAssignTime: time,
  runnerAssignTime: time,
  finishTime: time,
  runnerName: optionalText,
  result: optionalText,
});
export type JobMessage = z.infer<typeof jobMessageSchema>;

/** Messages that cannot be read are dropped, so that they do not block the queue. Demand comes from the statistics. */
function jobMessages(body: string): JobMessage[] {
  try {
    return z.array(jobMessageSchema).parse(JSON.parse(body));
  } catch {
    return [];
  }
}

export const envelopeSchema = object({
  messageId: z.number(),
  body: optionalText.transform(jobMessages),
  statistics: statisticsSchema.nullish(),
});
export type Envelope = z.infer<typeof envelopeSchema>;
