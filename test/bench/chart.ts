// Usage: node chart.ts RESULTS.jsonl... >chart.svg
// Draws each figure that has a target and something to be compared with, as multiples of Berth's value.
import { readFileSync } from "node:fs";
import { BERTH, FLOOR, type Result } from "./result.ts";
import { ratio } from "./table.ts";
import { TARGETS } from "./targets.ts";

const WIDTH = 760;
const LEFT = 130;
const RIGHT = 190;
const TOP = 40;
const ROW = 20;
const COLOUR: Record<string, string> = { [BERTH]: "#0969da", [FLOOR]: "#8c959f" };
const PEER_COLOUR = "#bc4c00";

const text = (x: number, y: number, content: string, attributes = "") =>
  `<text x="${x.toFixed(1)}" y="${y}" ${attributes}>${content.replace(/[<&]/g, (sign) => `&#${sign.charCodeAt(0)};`)}</text>`;

/** Of several results of one benchmark, the last counts. */
function comparisons(results: Result[]) {
  return [...new Map(results.map((result) => [result.name, result])).values()].flatMap(({ name, figures }) =>
    Object.entries(figures).flatMap(([title, { unit, berth, floor, peers }]) => {
      const sides = Object.entries({ [FLOOR]: floor ?? 0, [BERTH]: berth, ...peers }).filter(([, value]) => value > 0);
      return TARGETS[name]?.[title] && berth > 0 && sides.length > 1
        ? [{ title: `${name}: ${title}`, unit, berth, sides }]
        : [];
    }),
  );
}

export function chart(results: Result[]): string {
  const groups = comparisons(results);
  const logs = groups.flatMap(({ berth, sides }) => sides.map(([, value]) => Math.log2(value / berth)));
  const least = Math.floor(Math.min(0, ...logs));
  const most = Math.ceil(Math.max(1, ...logs));
  const x = (log: number) => LEFT + ((log - least) / (most - least)) * (WIDTH - LEFT - RIGHT);
  const marks: string[] = [];
  let y = TOP;
  for (const { title, unit, berth, sides } of groups) {
    y += 1.5 * ROW;
    marks.push(text(12, y, title, 'font-weight="bold"'));
    for (const [side, value] of sides) {
      y += ROW;
      const end = x(Math.log2(value / berth));
      const colour = COLOUR[side] ?? PEER_COLOUR;
      marks.push(
        text(24, y, side),
        `<path d="M${x(0).toFixed(1)} ${y - 4}H${end.toFixed(1)}" stroke="${colour}" stroke-width="4"/>`,
        `<circle cx="${end.toFixed(1)}" cy="${y - 4}" r="5" fill="${colour}"/>`,
        text(WIDTH - RIGHT + 16, y, `${ratio(value, berth)} (${value} ${unit})`),
      );
    }
  }
  const height = y + ROW;
  const grid = Array.from({ length: most - least + 1 }, (_, index) => least + index).flatMap((log) => [
    `<path d="M${x(log).toFixed(1)} ${TOP + 8}V${y + 6}" stroke="${log === 0 ? "#8c959f" : "#eaeef2"}"/>`,
    text(x(log), TOP + 2, log < 0 ? `1/${2 ** -log}` : `${2 ** log} ×`, 'text-anchor="middle" fill="#59636e"'),
  ]);
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" font-family="sans-serif" font-size="12" fill="#1f2328">`,
    `<rect width="${WIDTH}" height="${height}" fill="#fff"/>`,
    text(12, 20, "As multiples of Berth's value, on a logarithmic scale. Less is better."),
    ...grid,
    ...marks,
    "</svg>",
  ].join("\n");
}

if (import.meta.main) {
  const files = process.argv.slice(2);
  if (files.length === 0) {
    console.error("usage: chart.ts RESULTS.jsonl... >chart.svg");
    process.exit(2);
  }
  const lines = files.flatMap((file) => readFileSync(file, "utf8").split("\n")).filter((line) => line.startsWith("{"));
  console.log(chart(lines.map((line) => JSON.parse(line))));
}
