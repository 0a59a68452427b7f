import type { z } from "zod";

type Schema = z.core.JSONSchema.JSONSchema;

function typeOf(schema: Schema): string {
  const reference = schema.$ref ?? schema.allOf?.[0]?.$ref;
  if (reference) return reference.split("/").at(-1) ?? "";
  if (schema.enum) return schema.enum.map((value) => `\`${value}\``).join(", ");
  if (schema.type === "array") return `list of ${typeOf(schema.items as Schema)}`;
  return schema.type === "object" ? "map" : String(schema.type);
}

function* rows(schema: Schema, prefix: string, inherited: string[] = []): Generator<string> {
  for (const [key, child] of Object.entries(schema.properties ?? {}) as [string, Schema][]) {
    const nested = child.type === "array" ? (child.items as Schema) : child;
    const path = prefix + key;
    const shown = child.default === undefined || child.properties ? "" : `\`${JSON.stringify(child.default)}\``;
    const fallback = schema.required?.includes(key) ? "required" : shown;
    if (inherited.includes(key)) {
      yield `| \`${path}\` | ${typeOf(child)} | | Overrides the top-level \`${key}\`. |`;
      continue;
    }
    if (child.description || !child.properties) {
      yield `| \`${path}\` | ${typeOf(child)} | ${fallback} | ${child.description ?? ""} |`;
    }
    yield* rows(nested, child.type === "array" ? `${path}[].` : `${path}.`);
  }
}

export function valuesReference(schema: Schema): string {
  const table = (lines: Iterable<string>) => [
    "| Key | Type | Default | Meaning |",
    "| --- | --- | --- | --- |",
    ...lines,
  ];
  const pool = (schema.properties?.pools as Schema | undefined)?.additionalProperties as Schema;
  return [
    "# Values",
    "",
    "Generated from `shared/config/schema.ts` by `npm run generate`. Unknown keys are errors, inside pod templates too.",
    "`Resources` is `{requests, limits}`; other capitalised types are those of Kubernetes.",
    "",
    "## Top level",
    "",
    ...table(rows(schema, "")),
    "",
    "## A pool (`pools.<name>`)",
    "",
    ...table(rows(pool, "", Object.keys(schema.properties ?? {}))),
    "",
  ].join("\n");
}
