import { html } from "hono/html";
import type { Status } from "../../../shared/protocol/status.ts";
import { nodeSection, type Selection } from "./nodes.ts";
import { type Html, looksOf } from "./parts.ts";
import { poolSection } from "./pools.ts";
import { summary } from "./summary.ts";
import { failureSection, problemSection } from "./trouble.ts";

/** The whole page. Its script fetches it again and again, and brings `main` up to date. */
export function page(status: Status, selection: Selection): Html {
  const looks = looksOf(status.pools);
  return html`<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta name="viewport" content="width=device-width, initial-scale=1">
    <title>Berth</title>
    <link rel="icon" href="icon.svg">
    <link rel="stylesheet" href="page.css">
    <script type="module" src="page.js"></script>
  </head>
  <body>
    <header>
      <h1><a href="?"><img src="icon.svg" alt="">Berth</a></h1>
      <span id="contact" class="light" role="status">Live</span>
    </header>
    <main>
      ${problemSection(status)} ${summary(status, looks)}
      <div class="columns">
        <div>${poolSection(status.pools, looks)} ${failureSection(status, looks)}</div>
        ${nodeSection(status.nodes, looks, selection)}
      </div>
      <footer class="muted">From ${status.leader} · <a href="status.json">status.json</a></footer>
    </main>
  </body>
</html>`;
}
