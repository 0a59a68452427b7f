// Counts writes in the API server's audit log.
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export interface Writes {
  /** Requests to change something, whether or not they succeeded. */
  stored: number;
  /** Token and access reviews, which are sent as writes and store nothing. */
  reviews: number;
  byKind: Record<string, number>;
}

export class Audit {
  readonly #directory = mkdtempSync(join(tmpdir(), "berth-audit-"));
  readonly #file = join(this.#directory, "audit.log");
  readonly apiServerFlags =
    `--audit-policy-file=${join(import.meta.dirname, "audit-policy.yaml")} --audit-log-path=${this.#file} --audit-log-maxsize=10000`;

  /** Returns a function that counts the writes since. */
  mark(): () => Writes {
    const lines = () => readFileSync(this.#file, "utf8").split("\n").slice(0, -1);
    const before = lines().length;
    return () => {
      const writes: Writes = { stored: 0, reviews: 0, byKind: {} };
      for (const line of lines().slice(before)) {
        const { verb, objectRef } = JSON.parse(line);
        const kind = `${verb} ${[objectRef.resource, objectRef.subresource].filter(Boolean).join("/")}`;
        writes[objectRef.resource.endsWith("reviews") ? "reviews" : "stored"]++;
        writes.byKind[kind] = (writes.byKind[kind] ?? 0) + 1;
      }
      return writes;
    };
  }

  [Symbol.dispose](): void {
    rmSync(this.#directory, { recursive: true });
  }
}
