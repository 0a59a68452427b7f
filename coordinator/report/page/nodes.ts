import { html } from "hono/html";
import type { NodeStatus } from "../../../shared/protocol/status.ts";
import { bars, stretchesOf } from "./bars.ts";
import { count, type Html, jobLink, type Looks, nodeHref, plural, poolName, size } from "./parts.ts";

/** From the page's address: `q` filters the nodes, and `node` shows one in full. */
export interface Selection {
  q?: string;
  node?: string;
}

const DENSE_ABOVE = 36;
const BY_NAME = new Intl.Collator("en", { numeric: true });

const STATES: Record<NodeStatus["state"], [words: string, tone: string]> = {
  open: ["open", "good"],
  draining: ["draining", "warn"],
  closed: ["closed", "warn"],
  "not-ready": ["not ready", "bad"],
  "no-agent": ["no agent", "bad"],
  "not-opted-in": ["not opted in", ""],
};

const stateTag = ({ state }: NodeStatus) => html`<span class="tag ${STATES[state][1]}">${STATES[state][0]}</span>`;

const withoutDomain = (name: string) => name.replace(/\.[a-z].*/, "");

function matches({ name, os, arch, state, berths }: NodeStatus, text: string): boolean {
  const words = [
    name,
    os,
    arch,
    STATES[state][0],
    ...berths.flatMap(({ id, pool, job }) => [id, pool, job?.name ?? ""]),
  ];
  return words.some((word) => word.toLowerCase().includes(text));
}

function roomBars({ room, berths }: NodeStatus, looks: Looks): Html {
  return room
    ? bars(stretchesOf(room, berths, looks), `${plural(berths.length, "berth")}; ${size(room.free)} free`)
    : html`<span class="bars unknown"></span>`;
}

function tile(node: NodeStatus, looks: Looks, q: string): Html {
  const { name, state, reason, room, berths, os, arch } = node;
  const free = room ? `${size(room.free)} free` : "room unknown";
  const facts = `${plural(berths.length, "berth")} · ${free}`;
  const href = `${nodeHref(name)}${q && `&q=${encodeURIComponent(q)}`}`;
  const title = [name, `${os}/${arch}`, facts, reason].filter(Boolean).join("\n");
  return html`<a class="node" href="${href}" title="${title}"><header><b><bdi>${withoutDomain(name)}</bdi></b>${state !== "open" && stateTag(node)}</header>${roomBars(node, looks)}<small>${facts}</small></a>`;
}

function detail(node: NodeStatus, looks: Looks, q: string): Html {
  const { name, os, arch, reason, room, load, berths } = node;
  const percent = (share: number) => `${Math.round(share * 100)}%`;
  return html`<article class="card">
    <header><h3>${name}</h3>${stateTag(node)}<a class="close" href="?q=${encodeURIComponent(q)}">Close</a></header>
    <p class="muted">
      ${[`${os}/${arch}`, load && `in use: ${percent(load.cpu)} of CPU, ${percent(load.memory)} of memory`, reason].filter(Boolean).join(" · ")}
    </p>
    ${roomBars(node, looks)}
    <dl class="holders">${Object.entries(room ?? {}).map(([holder, held]) => html`<div><dt>${holder}</dt><dd>${size(held)}</dd></div>`)}</dl>
    ${
      berths.length > 0 &&
      html`<table>
        <tr><th>Berth</th><th>Pool</th><th>Phase</th><th>Job</th></tr>
        ${berths.map(({ id, pool, phase, job }) => html`<tr><td><code>${id}</code></td><td>${poolName(looks, pool)}</td><td>${phase}</td><td>${job && jobLink(job)}</td></tr>`)}
      </table>`
    }
  </article>`;
}

const LEGEND = html`<p class="legend muted">
  <span>CPU above memory, by requests</span>
  <span><i class="swatch hue0"></i>running</span>
  <span><i class="swatch hue0 jobless"></i>starting, idle or leaving</span>
  <span><i class="swatch neighbours"></i>neighbours</span>
  <span><i class="swatch reclaimable"></i>reclaimable</span>
  <span><i class="swatch free"></i>free</span>
</p>`;

/** Nodes that are not open come first. The order depends on nothing else that changes, so tiles stay in place. */
export function nodeSection(nodes: NodeStatus[], looks: Looks, { q = "", node: chosen }: Selection): Html {
  const text = q.trim().toLowerCase();
  // The name of a pool means that pool alone, though it may be part of other names, as "linux" is.
  const found = nodes
    .filter((node) => (looks.has(q) ? node.berths.some(({ pool }) => pool === q) : !text || matches(node, text)))
    .sort((a, b) => Number(a.state === "open") - Number(b.state === "open") || BY_NAME.compare(a.name, b.name));
  const { ours = [], others = [] } = Object.groupBy(found, ({ state, berths }) =>
    state === "not-opted-in" && berths.length === 0 ? "others" : "ours",
  );
  const shown = nodes.find(({ name }) => name === chosen);
  const none = text ? `No node that is opted in matches “${q}”.` : "No node has the label berth.dev/enabled=true.";
  return html`<section id="nodes">
    <header>
      <h2>Nodes <span class="muted">${count(ours.length)}</span></h2>
      <form role="search">
        ${text && html`<a href="?">Show all</a>`}
        <input type="search" name="q" value="${q}" aria-label="Filter nodes" placeholder="Filter by node, state, pool or job">
      </form>
    </header>
    <div id="node">${shown ? detail(shown, looks, q) : chosen && html`<p class="card empty">The cluster has no node named ${chosen}.</p>`}</div>
    <div class="card">
      ${LEGEND}
      <div class="tiles ${ours.length > DENSE_ABOVE && "dense"}">${ours.map((node) => tile(node, looks, q))}</div>
      ${ours.length === 0 && html`<p class="empty">${none}</p>`}
      ${
        others.length > 0 &&
        html`<details><summary>${plural(others.length, "node")} not opted in</summary><p class="muted">${others.map(({ name }) => name).join(", ")}</p></details>`
      }
    </div>
  </section>`;
}
