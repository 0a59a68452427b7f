// Expands a job's `strategy`, once its expressions are evaluated.
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";

export type Combination = Record<string, unknown>;

/** GitHub's limit. */
const MAX_COMBINATIONS = 256;

const filters = z.array(z.record(z.string(), z.unknown())).default([]);
const vector = z.array(z.unknown(), "expected a list of values").min(1, "the list has no values");
const matrixSchema = z.object({ include: filters, exclude: filters }).catchall(vector);
const strategySchema = z.strictObject({
  "fail-fast": z.boolean().default(true),
  "max-parallel": z.int().positive().optional(),
  matrix: matrixSchema.optional(),
});

export interface Strategy {
  failFast: boolean;
  maxParallel: number;
  /** A job with no matrix has the one entry null, which is its `matrix` context. */
  combinations: (Combination | null)[];
}

const isMap = (value: unknown): value is Combination =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** A map in a filter need only name some of the value's keys. */
function matches(value: unknown, filter: unknown): boolean {
  if (!isMap(value) || !isMap(filter)) return isDeepStrictEqual(value, filter);
  return Object.entries(filter).every(([key, wanted]) => matches(value[key], wanted));
}

function crossProduct(vectors: Record<string, unknown[]>): Combination[] {
  if (Object.keys(vectors).length === 0) return [];
  let combinations: Combination[] = [{}];
  for (const [key, values] of Object.entries(vectors)) {
    combinations = combinations.flatMap((partial) => values.map((value) => ({ ...partial, [key]: value })));
  }
  return combinations;
}

/**
 * `exclude` comes first. Each entry of `include` then extends every remaining combination whose values it agrees
 * with, and becomes a combination of its own if there is none.
 */
function expandMatrix({ include, exclude, ...vectors }: z.infer<typeof matrixSchema>): Combination[] {
  const unknown = exclude.flatMap(Object.keys).find((key) => !(key in vectors));
  if (unknown) throw new Error(`matrix.exclude names ${unknown}, which is not a key of the matrix`);
  const kept = crossProduct(vectors).filter((combination) => !exclude.some((filter) => matches(combination, filter)));
  const added: Combination[] = [];
  for (const entry of include) {
    const filter = Object.fromEntries(Object.entries(entry).filter(([key]) => key in vectors));
    const extra = Object.fromEntries(Object.entries(entry).filter(([key]) => !(key in vectors)));
    const extended = kept.filter((combination) => matches(combination, filter));
    for (const combination of extended) Object.assign(combination, extra);
    if (extended.length === 0) added.push(entry);
  }
  const all = [...kept, ...added];
  if (all.length === 0 || all.length > MAX_COMBINATIONS) {
    throw new Error(`the matrix has ${all.length} combinations, and must have from 1 to ${MAX_COMBINATIONS}`);
  }
  return all;
}

export function expandStrategy(given: unknown): Strategy {
  const { data, error } = strategySchema.safeParse(given);
  if (error)
    throw new Error(
      error.issues.map(({ path, message }) => [path.join("."), message].filter(Boolean).join(": ")).join("; "),
    );
  const combinations = data.matrix ? expandMatrix(data.matrix) : [null];
  return { failFast: data["fail-fast"], maxParallel: data["max-parallel"] ?? combinations.length, combinations };
}
