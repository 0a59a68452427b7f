import { html } from "hono/html";
import type { FailureStatus, Status } from "../../../shared/protocol/status.ts";
import { ago, count, type Html, jobLink, type Looks, nodeHref, poolName } from "./parts.ts";

const FAILURES_UNFOLDED = 5;

export function problemSection({ now, draining, problems }: Status): Html {
  return html`<section id="problems">${
    draining &&
    html`<p class="notice warn"><b>Draining</b><span>All pools have stopped taking jobs, for an uninstall or <code>berth drain</code>.</span></p>`
  }${problems.map(
    ({ topic, pool, message, since }) =>
      html`<p class="notice bad"><b>${topic}${pool && ` · ${pool}`}</b><span>${message}</span>${ago(now, since)}</p>`,
  )}</section>`;
}

/** The newest first. A pool that cannot start fails the same way again and again, which is shown once. */
export function failureSection({ now, failures }: Status, looks: Looks): Html {
  const sameness = ({ job, berth, pool, kind, message }: FailureStatus) => (job ? berth : `${pool}/${kind}/${message}`);
  const rows = [...Map.groupBy(failures.toReversed(), sameness).values()].flatMap((group) =>
    group.slice(0, 1).map(
      ({ kind, job, pool, node, berth, at, message }) => html`<li id="failure:${berth}">
        <header>
          <span class="tag bad">${kind.replaceAll("-", " ")}${group.length > 1 && ` ×${count(group.length)}`}</span>
          ${job && jobLink(job)} ${ago(now, at)}
        </header>
        <p>${message}</p>
        <p class="muted">${poolName(looks, pool)} · <a href="${nodeHref(node)}">${node}</a> · ${berth}</p>
      </li>`,
    ),
  );
  const older = rows.slice(FAILURES_UNFOLDED);
  return html`<section id="failures">
    <h2>Recent failures</h2>
    <div class="card">
      ${rows.length === 0 ? html`<p class="empty">None since this coordinator began to lead.</p>` : html`<ul>${rows.slice(0, FAILURES_UNFOLDED)}</ul>`}
      ${older.length > 0 && html`<details><summary>${count(older.length)} older</summary><ul>${older}</ul></details>`}
    </div>
  </section>`;
}
