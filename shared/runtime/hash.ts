import { createHash } from "node:crypto";

/** A short digest of JSON data, for use in names and labels. */
export function shortHash(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 12);
}
