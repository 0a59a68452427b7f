import { HUES } from "./parts.ts";

/** The pools' colours, for the light and the dark theme. None is red or amber, which mean trouble. */
const POOL_COLOURS = [
  ["#2f6fed", "#5b93ff"],
  ["#0d9f8a", "#2cc9b0"],
  ["#8b5cf6", "#ab8bff"],
  ["#db4f9b", "#f17ab9"],
  ["#6f9f16", "#a0ce4e"],
  ["#12a5d4", "#62d2f5"],
  ["#9a6b45", "#c79c78"],
  ["#3f3d9e", "#c9cdfb"],
] satisfies { length: typeof HUES } & string[][];

export const STYLE = `
:root {
  color-scheme: light dark;
  --page: light-dark(#f5f6f8, #0d1117);
  --card: light-dark(#fff, #161b23);
  --line: light-dark(#e0e3e9, #2a313c);
  --text: light-dark(#1a2029, #e4e9f0);
  --muted: light-dark(#5d6776, #949fae);
  --link: light-dark(#1d5bd6, #7cabff);
  --good: light-dark(#15803d, #4ac776);
  --warn: light-dark(#9a5b00, #ecb24a);
  --bad: light-dark(#c42828, #ff8078);
  --free: light-dark(#eaedf1, #242b36);
}
${POOL_COLOURS.map((pair, index) => `.hue${index} { --hue: light-dark(${pair.join(", ")}); }`).join("\n")}
.removed { --hue: var(--muted); }
.berth, .swatch { --paint: var(--hue); }
.jobless { --paint: color-mix(in srgb, var(--hue) 40%, var(--card)); }
.neighbours { --paint: light-dark(#a3acb9, #566172); }
.reclaimable { --paint: light-dark(#f3d48a, #80662b); }
.free { --paint: var(--free); }
.good { --tone: var(--good); }
.warn { --tone: var(--warn); }
.bad { --tone: var(--bad); }

* { box-sizing: border-box; margin: 0; min-width: 0; }
body {
  background: var(--page); color: var(--text); overflow-wrap: anywhere;
  font: 13px/1.45 Inter, system-ui, sans-serif; font-variant-numeric: tabular-nums;
}
a { color: inherit; text-decoration: none; }
a:hover { text-decoration: underline; }
.job, .close, form a, footer a { color: var(--link); }
b, h1, h2, h3 { font-weight: 600; }
h1 { font-size: 17px; }
h1 a { display: flex; align-items: center; gap: 9px; white-space: nowrap; }
h1 img { width: 24px; height: 24px; }
h2, h3 { font-size: 14px; }
h2 { line-height: 30px; }
ul { list-style: none; padding: 0; }
code { font: 12px ui-monospace, monospace; }
header { display: flex; align-items: center; gap: 8px; }
time { margin-left: auto; flex: none; color: var(--muted); }
details { margin-top: 8px; }
summary { cursor: pointer; color: var(--muted); }
.muted, .empty, dt, th, small { color: var(--muted); font-weight: 400; }
.muted b { color: var(--text); }

body > header {
  position: sticky; top: 0; z-index: 1; gap: 24px; padding: 10px 24px;
  background: var(--card); border-bottom: 1px solid var(--line);
}
h1 { flex: none; }
main { max-width: 2200px; margin: auto; padding: 16px 24px; }
footer { margin-top: 12px; }
.columns { display: grid; grid-template-columns: minmax(380px, 500px) minmax(50%, 1fr); gap: 20px; margin-top: 12px; }
.card { background: var(--card); border: 1px solid var(--line); border-radius: 8px; padding: 12px 14px; }
.columns .card { margin: 6px 0 10px; }

.light { margin-left: auto; color: var(--muted); }
.light::before { content: ""; display: inline-block; width: 7px; height: 7px; margin: 0 6px 1px 0; border-radius: 50%; background: var(--tone); }
.light.bad { color: var(--bad); }
#contact { --tone: var(--good); }
.lost #contact { --tone: var(--bad); color: var(--bad); font-weight: 600; }
.lost > header { border-color: var(--bad); }
.lost main { filter: grayscale(1); opacity: .65; }

.tag, .notice { background: color-mix(in srgb, var(--tone, var(--muted)) 13%, var(--card)); }
.tag { flex: none; padding: 0 6px; border-radius: 4px; color: var(--tone, var(--muted)); font-size: 12px; font-weight: 500; white-space: nowrap; }
.notice { display: flex; flex-wrap: wrap; gap: 2px 12px; margin-bottom: 10px; padding: 9px 14px; border-radius: 8px; }
.notice b { color: var(--tone); }
.notice span { flex: 1 1 300px; }
.swatch { display: inline-block; width: 9px; height: 9px; margin-right: 6px; border-radius: 2px; background: var(--paint); }
.bars { display: block; width: 100%; height: 26px; }
.bars path { fill: var(--paint); stroke: var(--card); stroke-width: 1; vector-effect: non-scaling-stroke; }
.unknown { background: repeating-linear-gradient(135deg, var(--free) 0 4px, transparent 4px 8px); }

.figures { display: flex; flex-wrap: wrap; gap: 4px 18px; }
.figures div { display: flex; flex-direction: column-reverse; }
.figures dd { font-size: 17px; font-weight: 600; line-height: 1.25; }
.figures .warn dd { color: var(--warn); }
#summary { display: grid; grid-template-columns: 485px 1fr; gap: 12px 34px; align-items: center; }
#summary .figures { justify-content: space-between; }
#summary dd { font-size: 26px; }
.cluster { display: grid; grid-template-columns: 1fr auto; gap: 0 14px; align-items: center; color: var(--muted); }
.cluster .bars { grid-row: span 2; height: 44px; }
.cluster b { color: var(--text); }

.row { display: flex; flex-wrap: wrap; justify-content: space-between; align-items: end; gap: 8px; margin-top: 8px; }
.starts svg { display: block; width: 190px; height: 20px; margin-bottom: 2px; fill: var(--hue); opacity: .7; }
.starts { width: 200px; font-size: 12px; white-space: nowrap; }
.reasons li { display: flex; align-items: baseline; gap: 8px; margin-top: 8px; }
.queue { max-height: 220px; overflow: auto; padding-left: 34px; }
#failures li + li, #failures details { margin-top: 10px; padding-top: 10px; border-top: 1px solid var(--line); }
#failures li header, #failures details ul { margin: 3px 0; }

#nodes > header { justify-content: space-between; }
form { display: flex; align-items: center; gap: 12px; white-space: nowrap; }
input { width: 260px; height: 30px; padding: 0 10px; border: 1px solid var(--line); border-radius: 6px; background: var(--card); color: inherit; font: inherit; }
.legend { display: flex; flex-wrap: wrap; gap: 2px 14px; margin-bottom: 12px; font-size: 12px; }
.legend :first-child:not(i) { margin-right: auto; }
.tiles { display: grid; grid-template-columns: repeat(auto-fill, minmax(230px, 1fr)); gap: 16px 20px; }
.node header { justify-content: space-between; margin-bottom: 3px; }
/* Node names differ at their ends, so a long one is cut at its start. */
.node b { direction: rtl; overflow: hidden; text-overflow: ellipsis; white-space: nowrap; font-weight: 500; }
.node small { display: block; margin-top: 3px; font-size: 12px; }
.node:hover { text-decoration: none; color: var(--link); }
.dense { grid-template-columns: repeat(auto-fill, minmax(124px, 1fr)); gap: 6px 12px; font-size: 11px; }
.dense header { gap: 4px; margin: 0; }
.dense .tag { padding: 0 4px; font-size: 10px; }
.dense .bars { height: 14px; }
.dense small { display: none; }
#node .bars { height: 40px; margin: 10px 0; }
.close { margin-left: auto; }
.holders { display: flex; flex-wrap: wrap; gap: 4px 32px; }
table { width: 100%; margin-top: 10px; border-collapse: collapse; text-align: left; }
td, th { padding: 4px 12px 4px 0; border-top: 1px solid var(--line); }

@media (max-width: 1000px) {
  .columns, #summary { grid-template-columns: 1fr; }
  main, body > header { padding-inline: 12px; }
}
`;
