import { html } from "hono/html";
import type { PoolStatus, Wait, WaitReason } from "../../../shared/protocol/status.ts";
import { count, duration, type Html, hueOf, jobLink, type Looks, plural, poolName, size } from "./parts.ts";

const WAITS: Record<WaitReason, [words: string, tone: string]> = {
  starting: ["starting", ""],
  paced: ["paced", ""],
  "no-room": ["no room", "warn"],
  "max-runners": ["at the limit", "warn"],
  failing: ["failing", "bad"],
};

function wait({ reason, jobs, message }: Wait): Html {
  const [words, tone] = WAITS[reason];
  return html`<li><span class="tag ${tone}">${count(jobs)} · ${words}</span><span>${message}</span></li>`;
}

function starts(seconds: number[]): Html {
  if (seconds.length === 0) return html`<div class="starts muted">No starts yet</div>`;
  const sorted = seconds.toSorted((a, b) => a - b);
  const rank = (share: number) => sorted[Math.ceil(share * sorted.length) - 1] ?? 0;
  const outline = seconds.map(
    (value, index) => `M${index} 20v-${(1 + (19 * value) / (rank(1) || 1)).toFixed(1)}h.7V20z`,
  );
  return html`<div class="starts" title="From queued to started, the latest ${plural(seconds.length, "job")}; the longest took ${duration(rank(1))}">
    <svg viewBox="0 0 ${Math.max(20, seconds.length)} 20" preserveAspectRatio="none" aria-hidden="true"><path d="${outline.join("")}"/></svg>
    <span class="muted">start <b>${duration(rank(0.5))}</b> median, <b>${duration(rank(0.95))}</b> p95</span>
  </div>`;
}

function link({ healthy, url, pollAgeSeconds }: PoolStatus["github"]): Html {
  const answered = pollAgeSeconds === undefined ? "has not answered" : `answered ${duration(pollAgeSeconds)} ago`;
  return html`<span class="light ${healthy ? "good" : "bad"}" title="${url} ${answered}">${healthy ? "GitHub" : "No link to GitHub"}</span>`;
}

function pool(status: PoolStatus, looks: Looks): Html {
  const { name, os, mode, room, waiting, waits, queue, fit, notes, scouts, maxRunners } = status;
  const figure = (label: string, value: number, tone = "") =>
    html`<div class="${value === 0 ? "muted" : tone}"><dt>${label}</dt><dd>${count(value)}</dd></div>`;
  const facts = [
    os,
    mode,
    room && size(room),
    `max ${count(maxRunners)}`,
    room && `fits ${plural(fit.nodes, "node")}`,
    scouts > 0 && plural(scouts, "scout"),
  ];
  const remarks =
    room && fit.nodes === 0 ? [`No node fits: ${fit.others || "the cluster has no nodes"}`, ...notes] : notes;
  return html`<article class="card pool ${hueOf(looks, name)}" id="pool:${name}">
    <header><h3>${poolName(looks, name)}</h3>${link(status.github)}</header>
    <p class="muted" title="${fit.others}">${facts.filter(Boolean).join(" · ")}</p>
    <div class="row">
      <dl class="figures">
        ${figure("running", status.busy)} ${figure("waiting", waiting, "warn")} ${figure("starting", status.starting)}
        ${figure("idle", status.idle)}
      </dl>
      ${starts(status.startSeconds)}
    </div>
    <ul class="reasons">${waits.map(wait)}${remarks.map((text) => html`<li><span class="tag">note</span><span>${text}</span></li>`)}</ul>
    ${
      queue.length > 0 &&
      html`<details>
        <summary>Queue: ${queue.length < waiting && `${count(queue.length)} of `}${plural(waiting, "job")}</summary>
        <ol class="queue">${queue.map((job) => html`<li>${jobLink(job)}</li>`)}</ol>
      </details>`
    }
  </article>`;
}

export function poolSection(pools: PoolStatus[], looks: Looks): Html {
  return html`<section id="pools">
    <h2>Pools</h2>
    ${pools.length === 0 ? html`<p class="card empty">No pool is configured.</p>` : pools.map((each) => pool(each, looks))}
  </section>`;
}
