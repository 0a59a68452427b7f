// What GitHub decides about a run: which jobs are ready, whether each one runs, and as which jobs of a matrix.
import { z } from "zod";
import { messageOf } from "../../../shared/runtime/errors.ts";
import type { JobSpec } from "../github/index.ts";
import { evaluate, holds, toText } from "../runner/expressions.ts";
import { toCondition, toToken } from "../runner/tokens.ts";
import type { Event } from "./event.ts";
import { type Combination, expandStrategy } from "./matrix.ts";
import type { Workflow } from "./read.ts";
import { workOf } from "./spec.ts";

export interface Run {
  id: number;
  workflow: Workflow;
  event: Event;
  repository: string;
  /** More entries of the `github` context, such as `sha`. */
  github: Record<string, unknown>;
  secrets: Record<string, string>;
  vars: Record<string, string>;
}

/** A job's entry in the `needs` context. */
export interface Conclusion {
  result: "success" | "failure" | "cancelled" | "skipped";
  outputs: Record<string, string>;
}

/** By the job's key. */
export type Conclusions = ReadonlyMap<string, Conclusion>;

/** One combination of a job's matrix, or the whole of a job that has none. */
export interface Instance {
  name: string;
  spec: JobSpec;
  continueOnError: boolean;
}

export interface JobPlan {
  instances: Instance[];
  failFast: boolean;
  maxParallel: number;
}

const label = z.string().min(1);
const labelList = z.union([label.transform((one) => [one]), z.array(label).min(1)]);
const runsOn = z.union(
  [labelList, z.object({ labels: labelList }).transform(({ labels }) => labels)],
  "expected at least one label",
);

const needsOf = (workflow: Workflow, key: string): string[] => [workflow.jobs[key]?.needs ?? []].flat();

/** What a job's status functions see: all its ancestors. After a skipped one, neither `success()` nor `failure()` holds. */
function statusBefore(workflow: Workflow, key: string, concluded: Conclusions): "succeeded" | "failed" | "skipped" {
  const ancestors = new Set(needsOf(workflow, key));
  for (const ancestor of ancestors) for (const need of needsOf(workflow, ancestor)) ancestors.add(need);
  const results = Array.from(ancestors, (ancestor) => concluded.get(ancestor)?.result);
  if (results.includes("failure")) return "failed";
  return results.every((result) => result === "success") ? "succeeded" : "skipped";
}

/** The jobs that have not concluded, and whose needs all have. */
export function readyJobs(workflow: Workflow, concluded: Conclusions): string[] {
  return Object.keys(workflow.jobs).filter(
    (key) => !concluded.has(key) && needsOf(workflow, key).every((need) => concluded.has(need)),
  );
}

function githubContext({ id, workflow, event, repository, github }: Run) {
  const inputs = Object.fromEntries(Object.entries(event.inputs).map(([name, value]) => [name, String(value)]));
  return {
    repository,
    repository_owner: repository.split("/")[0],
    workflow: workflow.name,
    run_id: String(id),
    event_name: event.name,
    event: { repository: { full_name: repository, default_branch: "main" }, inputs },
    ...github,
  };
}

function scalarsOf(value: unknown): unknown[] {
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(scalarsOf) : [value];
}

/** GitHub adds a combination's values to the job's name, unless the name has an expression of its own. */
function nameSuffix(written: unknown, matrix: Combination | null): string {
  return matrix === null || String(written).includes("${{") ? "" : ` (${scalarsOf(matrix).join(", ")})`;
}

/** Undefined for a job that is skipped. Throws, with the file and line, if an expression fails or gives a wrong type. */
export function planJob(run: Run, key: string, concluded: Conclusions): JobPlan | undefined {
  const { workflow } = run;
  const job = workflow.jobs[key] ?? {};
  function read<T>(field: string, convert: (written: unknown) => T): T {
    try {
      return convert(job[field]);
    } catch (error) {
      const reason = error instanceof z.ZodError ? error.issues[0]?.message : messageOf(error);
      throw new Error(`${workflow.locate("jobs", key, field)}: jobs.${key}.${field}: ${reason}`);
    }
  }

  const needs = Object.fromEntries(needsOf(workflow, key).map((need) => [need, concluded.get(need)]));
  const shared = { github: githubContext(run), inputs: run.event.inputs, vars: run.vars, needs };
  const status = statusBefore(workflow, key, concluded);
  if (!read("if", (written) => holds(toCondition(toText(written) || undefined), status, shared))) return undefined;

  const { combinations, failFast, maxParallel } = read("strategy", (written) =>
    expandStrategy(evaluate(toToken(written ?? {}), shared)),
  );
  const instances = combinations.map((matrix, index) => {
    const strategy = {
      "fail-fast": failFast,
      "max-parallel": maxParallel,
      "job-index": index,
      "job-total": combinations.length,
    };
    const contexts = { ...shared, strategy, matrix };
    const value = <T>(field: string, schema: z.ZodType<T>) =>
      read(field, (written) => schema.parse(evaluate(toToken(written), contexts)));
    const name = (value("name", z.unknown().transform(toText)) || key) + nameSuffix(job.name, matrix);
    const spec: JobSpec = {
      ...workOf(workflow.root, job),
      key,
      name,
      labels: value("runs-on", runsOn),
      timeoutMinutes: value("timeout-minutes", z.number().positive().nullable()) ?? undefined,
      runId: run.id,
      repository: run.repository,
      workflow: workflow.name,
      eventName: run.event.name,
      secrets: run.secrets,
      contexts,
    };
    return { name, spec, continueOnError: value("continue-on-error", z.boolean().nullable()) ?? false };
  });
  return { instances, failFast, maxParallel };
}

/** Of a job, from those of its instances in the order they ended. A later output wins, unless it is empty. */
export function conclude(ended: Conclusion[]): Conclusion {
  const outputs: Conclusion["outputs"] = {};
  for (const [name, value] of ended.flatMap((one) => Object.entries(one.outputs)))
    outputs[name] = value || (outputs[name] ?? "");
  const worst = (["failure", "cancelled"] as const).find((bad) => ended.some(({ result }) => result === bad));
  return { result: worst ?? "success", outputs };
}
