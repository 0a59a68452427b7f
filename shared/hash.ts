import { createHash } from "node:crypto";

/** A short digest of JSON data, for use in names and labels. */
export function shortHash(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 12);
}

/** Node names may be 253 characters long, label values only 63. */
export function nodeLabel(node: string): string {
  return node.length <= 63 ? node : `${node.slice(0, 50)}${shortHash(node)}`;
}
