// Reads an ordinary workflow file into jobs for the GitHub stand-in. What the lab cannot honour is refused by name.
import { readFile } from "node:fs/promises";
import { basename, extname } from "node:path";
import { parse } from "yaml";
import { z } from "zod";
import type { ContainerSpec, JobSpec, StepSpec, Work } from "./github/index.ts";

export class WorkflowError extends Error {}

export interface WorkflowOptions {
  /** The files of the `owner/repo@ref` actions that the workflow uses. There is no GitHub to fetch them from. */
  actions?: Work["actions"];
}

const NO_EXPRESSIONS = "the lab does not evaluate expressions (${{ … }}); write the value out, or use a shell variable";

const text = z
  .union([z.string(), z.number(), z.bigint(), z.boolean()], { error: "expected text" })
  .transform(String)
  .refine((value) => !value.includes("${{"), NO_EXPRESSIONS);
/** An expression gets its own message, in place of one about the type. */
const literal = <T>(schema: z.ZodType<T>) =>
  z.custom((value) => typeof value !== "string" || !value.includes("${{"), NO_EXPRESSIONS).pipe(schema);
const refused = (reason: string) => z.never({ error: reason }).optional();
const ignored = z.unknown().optional();

const textOrEmpty = z.preprocess((value) => value ?? "", text);
const env = literal(z.record(z.string(), textOrEmpty).nullable()).optional();
const minutes = literal(z.coerce.number().positive()).optional();
const defaults = z
  .strictObject({ run: z.strictObject({ shell: text.optional(), "working-directory": text.optional() }) })
  .optional();

const container = z.preprocess(
  (value) => (typeof value === "string" ? { image: value } : value),
  z.strictObject({
    image: text,
    env,
    ports: z.array(text).optional(),
    volumes: z.array(text).optional(),
    options: text.optional(),
    credentials: z.strictObject({ username: text, password: text }).optional(),
    entrypoint: text.optional(),
    command: text.optional(),
  }),
);

const step = z
  .strictObject({
    id: text.optional(),
    name: text.optional(),
    if: z.coerce.string().optional(),
    run: text.optional(),
    shell: text.optional(),
    "working-directory": text.optional(),
    uses: text.optional(),
    with: env,
    env,
    "continue-on-error": literal(z.boolean()).optional(),
    "timeout-minutes": minutes,
    background: literal(z.boolean()).optional(),
  })
  .refine(({ run, uses }) => (run === undefined) !== (uses === undefined), "a step needs either `run` or `uses`");

const job = z.strictObject({
  name: text.optional(),
  "runs-on": z.preprocess(
    (value: any) => [value?.labels ?? value ?? []].flat(),
    z.array(text).min(1, "a job needs at least one label"),
  ),
  env,
  defaults,
  container: container.optional(),
  services: z.record(z.string(), container).optional(),
  steps: z.array(step, { error: "a job needs a list of steps" }).min(1),
  "timeout-minutes": minutes,
  "continue-on-error": literal(z.boolean()).optional(),
  needs: refused("the lab queues all jobs at once; submit dependent jobs as separate files"),
  strategy: refused("the lab has no matrix; write the jobs out"),
  if: refused("the lab has conditions on steps only"),
  uses: refused("the lab has no reusable workflows"),
  outputs: refused("the lab passes nothing between jobs"),
  permissions: ignored,
  concurrency: ignored,
  environment: ignored,
});

const workflow = z.strictObject({
  name: text.optional(),
  env,
  defaults,
  jobs: z.record(z.string(), job, { error: "a workflow needs jobs" }).refine((jobs) => Object.keys(jobs).length > 0, {
    error: "a workflow needs jobs",
  }),
  on: ignored,
  "run-name": ignored,
  permissions: ignored,
  concurrency: ignored,
});

/** A failure of a job with `continueOnError` does not fail its workflow. */
export type WorkflowJob = JobSpec & { continueOnError?: boolean };

const place = (path: PropertyKey[]) =>
  path.map((key, depth) => (typeof key === "number" ? `[${key}]` : `${depth > 0 ? "." : ""}${String(key)}`)).join("");

const toContainer = (given: z.infer<typeof container>): ContainerSpec => ({ ...given, env: given.env ?? undefined });

function toStep(given: z.infer<typeof step>, inherited: { shell?: string; "working-directory"?: string }): StepSpec {
  const forRun = given.run === undefined ? {} : inherited;
  return {
    id: given.id,
    name: given.name,
    if: given.if,
    run: given.run,
    shell: given.shell ?? forRun.shell,
    workingDirectory: given["working-directory"] ?? forRun["working-directory"],
    uses: given.uses,
    with: given.with ?? undefined,
    env: given.env ?? undefined,
    continueOnError: given["continue-on-error"],
    timeoutMinutes: given["timeout-minutes"],
    background: given.background,
  };
}

/** Throws a `WorkflowError` with one line for each fault. `file` is used in messages and as the workflow's name. */
export function parseWorkflow(source: string, file = "workflow.yml", options: WorkflowOptions = {}): WorkflowJob[] {
  let document: unknown;
  try {
    document = parse(source.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n"), { intAsBigInt: true });
  } catch (cause) {
    throw new WorkflowError(`${file}: ${(cause as Error).message}`, { cause });
  }
  const parsed = workflow.safeParse(document ?? {});
  if (!parsed.success) {
    const faults = parsed.error.issues.map(({ path, message }) => [file, place(path), message]);
    throw new WorkflowError(faults.map((parts) => parts.filter(Boolean).join(": ")).join("\n"));
  }
  const whole = parsed.data;
  return Object.entries(whole.jobs).map(([key, given]) => ({
    key,
    name: given.name ?? key,
    workflow: basename(file, extname(file)),
    labels: given["runs-on"],
    env: { ...whole.env, ...given.env },
    container: given.container && toContainer(given.container),
    services: Object.fromEntries(Object.entries(given.services ?? {}).map(([name, one]) => [name, toContainer(one)])),
    steps: given.steps.map((each) => toStep(each, { ...whole.defaults?.run, ...given.defaults?.run })),
    timeoutMinutes: given["timeout-minutes"],
    continueOnError: given["continue-on-error"],
    actions: options.actions,
  }));
}

export async function readWorkflow(file: string, options: WorkflowOptions = {}): Promise<WorkflowJob[]> {
  const source = await readFile(file, "utf8").catch((cause: Error) => {
    throw new WorkflowError(`${file} cannot be read: ${cause.message}`, { cause });
  });
  return parseWorkflow(source, file, options);
}
