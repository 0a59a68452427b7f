import { BERTH, FLOOR, type Result } from "./result.ts";
import { rounded } from "./stats.ts";
import { TARGETS } from "./targets.ts";

const row = (side: string, value: number, unit: string, remark = "") =>
  `  ${side.padEnd(14)}${String(value).padStart(9)} ${unit.padEnd(12)}${remark}`.trimEnd();

export const ratio = (value: number, base: number): string => `${Number((value / base).toPrecision(3))} ×`;

/** A result for people: each figure with its ratios, and whether its targets are met. */
export function table({ name, figures, settings, notes }: Result): string {
  const lines = [name];
  for (const [title, figure] of Object.entries(figures)) {
    const { unit, berth, floor, peers } = figure;
    lines.push("", title, row(BERTH, berth, unit, floor ? `${ratio(berth, floor)} the floor` : ""));
    if (floor !== null) lines.push(row(FLOOR, floor, unit));
    for (const [peer, value] of Object.entries(peers)) {
      lines.push(row(peer, value, unit, berth ? `${ratio(value, berth)} Berth's` : ""));
    }
    for (const target of TARGETS[name]?.[title] ?? []) {
      const bound = target.bound(figure, figures);
      const verdict = bound === undefined ? "not measured" : `${berth <= bound ? "met" : "MISSED"} (${rounded(bound)})`;
      lines.push(`  target: ${target.text}: ${verdict}`);
    }
  }
  const set = Object.entries(settings).map(([key, value]) => `${key}: ${JSON.stringify(value)}`);
  return [...lines, "", ...set, ...notes].join("\n");
}
