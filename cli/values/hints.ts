import { distance } from "fastest-levenshtein";
import * as z from "zod";
import type { Mistake } from "../../shared/config/rules.ts";
import { valuesSchema } from "../../shared/config/schema.ts";
import { type Path, showPath, valueAt } from "./tree.ts";

type Schema = z.core.$ZodType | undefined;

/** How many levels below a misplaced key its right place is looked for. */
const SEARCH_DEPTH = 4;

function unwrapped(schema: Schema): Schema {
  const wrapped = schema instanceof z.ZodOptional || schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault;
  return wrapped ? unwrapped(schema.unwrap()) : schema;
}

const fieldsOf = (schema: Schema): Record<string, Schema> => (schema instanceof z.ZodObject ? schema.shape : {});

function child(schema: Schema, key: Path[number]): Schema {
  if (schema instanceof z.ZodArray) return unwrapped(schema.element);
  if (schema instanceof z.ZodRecord) return unwrapped(schema.valueType);
  return unwrapped(valueAt(fieldsOf(schema), [key]) as Schema);
}

const schemaAt = (path: Path): Schema => path.reduce<Schema>(child, valuesSchema);

/** The known word that `word` is most likely a typo of, if one is within `most` edits. */
export function nearest(word: string, known: string[], most = Math.ceil(word.length / 4)): string | undefined {
  const fold = (text: string) => text.toLowerCase().replaceAll(/[-_]/g, "");
  const scored = known.map((each) => ({ each, edits: distance(fold(word), fold(each)) }));
  return scored.filter(({ edits }) => edits <= most).toSorted((a, b) => a.edits - b.edits)[0]?.each;
}

/** How a path names an entry of this schema, if it is a list or a map. */
function entrySuffix(schema: Schema): string {
  if (schema instanceof z.ZodArray) return "[]";
  return schema instanceof z.ZodRecord ? ".NAME" : "";
}

/** The shortest paths below `start` at which `key` is allowed. */
function placesBelow(start: Schema, key: string): string[] {
  let level = [{ schema: start, path: "" }];
  for (let depth = 0; depth < SEARCH_DEPTH; depth++) {
    level = level.flatMap(({ schema, path }) =>
      Object.keys(fieldsOf(schema)).map((name) => {
        const inner = child(schema, name);
        const suffix = entrySuffix(inner);
        const isAmounts = name === "requests" || name === "limits";
        const full = `${path}${path && "."}${name}${isAmounts ? "" : suffix}`;
        return { schema: suffix ? child(inner, 0) : inner, path: full };
      }),
    );
    const isAmount = key === "cpu" || key === "memory";
    const places = level.filter(({ schema, path }) =>
      isAmount ? /(requests|limits)$/.test(path) : Object.hasOwn(fieldsOf(schema), key),
    );
    if (places.length > 0) return places.slice(0, 3).map(({ path }) => path);
  }
  return [];
}

function hintAbove(path: Path, key: string): string | undefined {
  const allows = (_: unknown, length: number) => Object.hasOwn(fieldsOf(schemaAt(path.slice(0, length))), key);
  const length = path.slice(0, -1).findLastIndex(allows);
  if (length < 0) return undefined;
  const beside = path.slice(length).find((step) => typeof step === "string");
  return `it is indented too far, and belongs beside ${beside}`;
}

function keyHint(path: Path): string | undefined {
  const parent = path.slice(0, -1);
  const key = String(path.at(-1));
  const schema = schemaAt(parent);
  const known = Object.keys(fieldsOf(schema));
  const suggest = (word: string | undefined) => word && `did you mean ${word}?`;
  if (parent.at(-1) === key) return `${key} is nested twice; remove one level`;
  if (/^github_/.test(key)) return "credentials belong in the Secret that github.secretName names";
  if (/^(githubConfig|runnerScaleSetName|containerMode|listenerTemplate)/.test(key)) {
    return "it is ARC's; convert the file with berth import-arc";
  }
  const places = placesBelow(schema, key);
  const below = places.length > 0 ? `it belongs under ${places.join(" or ")}` : undefined;
  const isNear = places[0]?.includes(".") === false;
  return (
    suggest(nearest(key, known, 1)) ??
    (isNear ? below : (hintAbove(path, key) ?? below)) ??
    suggest(nearest(key, known)) ??
    (known.length <= 6 ? `the keys here are ${known.join(", ")}` : undefined)
  );
}

function valueHint(path: Path, value: unknown): string | undefined {
  const schema = schemaAt(path);
  if (schema instanceof z.ZodEnum && typeof value === "string") {
    const option = nearest(value, schema.options.map(String), 2);
    return option && `did you mean ${option}?`;
  }
  if (schema instanceof z.ZodString && (typeof value === "number" || typeof value === "boolean")) {
    return "put it in quotes";
  }
  const isLiteral = typeof value === "string" && /^(true|false|[\d.]+)$/.test(value);
  if (isLiteral && (schema instanceof z.ZodNumber || schema instanceof z.ZodBoolean)) return "remove the quotes";
  if (schema instanceof z.ZodArray && !Array.isArray(value)) return "start each entry with a dash";
  if (typeof value !== "string") return undefined;
  const [, amount, unit] = /^([\d.]+) ?([kmgt])i?b?$/i.exec(value) ?? [];
  if (unit && /memory|storage|size/.test(showPath(path.slice(-1))))
    return `did you mean ${amount}${unit.toUpperCase()}i?`;
  return undefined;
}

export const isUnknownKey = ({ message }: Mistake): boolean => message === "unknown key";

/** The message of one of `checkValues`' mistakes in `input`, with the likely fix. */
export function withHint(mistake: Mistake, input: unknown): string {
  const { path, message } = mistake;
  const value = valueAt(input, path);
  const join = (...parts: (string | undefined)[]) => parts.filter(Boolean).join("; ");
  if (isUnknownKey(mistake)) return join(message, keyHint(path));
  if (value === null) return "has no value, which the chart refuses; remove it, or indent what belongs under it";
  if (value === undefined && message.startsWith("Invalid")) return "is required";
  return join(message.replace(/^Invalid (input|option): /, ""), valueHint(path, value));
}
