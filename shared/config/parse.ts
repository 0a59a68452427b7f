import type { z } from "zod";
import { OWNED_POD_FIELDS } from "./pod-template.ts";
import { type Mistake, mistakesIn } from "./rules.ts";
import { type Values, valuesSchema } from "./schema.ts";

export type Checked = { values: Values; mistakes?: undefined } | { values?: undefined; mistakes: Mistake[] };

function explain(issue: z.core.$ZodIssue): Mistake[] {
  const path = issue.path as Mistake["path"];
  if (issue.code === "invalid_key") return [{ path, message: issue.issues[0]?.message ?? issue.message }];
  if (issue.code !== "unrecognized_keys") return [{ path, message: issue.message }];
  const inPodSpec = path.slice(-2).join(".") === "template.spec";
  return issue.keys.map((key) => {
    const isOwned = inPodSpec && Object.hasOwn(OWNED_POD_FIELDS, key);
    return { path: [...path, key], message: isOwned ? `cannot be set: ${OWNED_POD_FIELDS[key]}` : "unknown key" };
  });
}

export function checkValues(input: unknown): Checked {
  const parsed = valuesSchema.safeParse(input);
  if (!parsed.success) return { mistakes: parsed.error.issues.flatMap(explain) };
  const mistakes = [...mistakesIn(parsed.data)];
  return mistakes.length > 0 ? { mistakes } : { values: parsed.data };
}

export const describeMistake = ({ path, message }: Mistake): string => `${path.join(".") || "values"}: ${message}`;
