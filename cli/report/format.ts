import Table from "cli-table3";
import { DAY, HOUR, MINUTE, SECOND } from "../../shared/runtime/time.ts";
import type { FailureStatus } from "../../shared/protocol/status.ts";
import { inert } from "../terminal.ts";

const BORDERS =
  "top top-mid top-left top-right bottom bottom-mid bottom-left bottom-right left left-mid mid mid-mid right right-mid";
const chars = { ...Object.fromEntries(BORDERS.split(" ").map((name) => [name, ""])), middle: "   " };

/** Columns as kubectl prints them. */
export function table(rows: (string | number)[][]): string[] {
  const style = { "padding-left": 0, "padding-right": 0, head: [], border: [] };
  const layout = new Table({ chars, style });
  layout.push(...rows.map((row) => row.map((cell) => inert(String(cell)))));
  return layout
    .toString()
    .split("\n")
    .map((line) => line.trimEnd());
}

export function age(ms: number): string {
  const units = [
    [DAY, "d"],
    [HOUR, "h"],
    [MINUTE, "min"],
  ] as const;
  const [size, name] = units.find(([unit]) => ms >= 2 * unit) ?? [SECOND, "s"];
  return `${Math.max(0, Math.floor(ms / size))} ${name}`;
}

export function describeFailure({ at, pool, node, job, kind, message }: FailureStatus, now: number): string {
  const what = job ? `job "${job.name}" (${job.url})` : "a berth";
  return `${age(now - at)} ago, ${what} of ${pool} on ${node}, ${kind}: ${message}`;
}
