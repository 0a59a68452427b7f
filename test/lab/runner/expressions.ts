// The little of GitHub's expression language that steps and action.yml files need: status checks and plain look-ups.
import type { Result } from "./protocol.ts";

const CONDITIONS = new Map<string, (status: Result) => boolean>([
  ["success()", (status) => status === "succeeded"],
  ["true", (status) => status === "succeeded"],
  ["false", () => false],
  ["failure()", (status) => status === "failed"],
  ["cancelled()", (status) => status === "canceled"],
  ["!cancelled()", (status) => status !== "canceled"],
  ["always()", () => true],
]);

export const KNOWN_CONDITIONS = [...CONDITIONS.keys()];

/** Undefined for a condition that the stand-in cannot evaluate. */
export function parseCondition(text = "success()") {
  return CONDITIONS.get(text.replace(/\s/g, "").replace(/^\$\{\{(.*)\}\}$/, "$1"));
}

export function holds(condition: string | undefined, status: Result): boolean {
  const test = parseCondition(condition);
  if (!test) throw new Error(`The runner stand-in cannot evaluate "if: ${condition}".`);
  return test(status);
}

/** Fills in look-ups such as `${{ inputs.name }}` or `${{ job.services.db.ports[5432] }}`. Other text stays as it is. */
export function interpolate(text: string, contexts: Record<string, unknown>): string {
  return text.replace(
    /\$\{\{\s*(\w+)((?:\.[\w-]+|\['[^']*'\]|\[\d+\])+)\s*\}\}/g,
    (whole, root: string, path: string) => {
      if (!Object.hasOwn(contexts, root)) return whole;
      let value: any = contexts[root];
      for (const [, ...keys] of path.matchAll(/\.([\w-]+)|\['([^']*)'\]|\[(\d+)\]/g)) value = value?.[keys.join("")];
      return String(value ?? "");
    },
  );
}
