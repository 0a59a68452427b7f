import { html } from "hono/html";
import { total } from "../../../shared/pods/room.ts";
import type { Status } from "../../../shared/protocol/status.ts";
import { bars, type Holders, stretchesOf } from "./bars.ts";
import { cores, count, gibibytes, type Html, type Looks, size } from "./parts.ts";

export function summary({ pools, nodes }: Status, looks: Looks): Html {
  const sum = (key: "busy" | "waiting" | "starting" | "idle") => pools.reduce((jobs, pool) => jobs + pool[key], 0);
  const open = nodes.filter(({ state }) => state === "open");
  const held = (holder: keyof Holders) => total(open.map(({ room }) => room?.[holder] ?? {}));
  const holders = {
    berths: held("berths"),
    neighbours: held("neighbours"),
    reclaimable: held("reclaimable"),
    free: held("free"),
  };
  const whole = total(Object.values(holders));
  const berths = open.flatMap((node) => node.berths);
  const stretches = stretchesOf(holders, berths, looks).map((stretch) => ({ ...stretch, cells: 1 }));
  const figure = (label: string, value: number, tone = "") =>
    html`<div class="${tone}"><dt>${label}</dt><dd>${count(value)}</dd></div>`;
  return html`<section id="summary" class="card">
    <dl class="figures">
      ${figure("Running", sum("busy"))} ${figure("Waiting", sum("waiting"), sum("waiting") > 0 ? "warn" : "")}
      ${figure("Starting", sum("starting"))} ${figure("Idle", sum("idle"))} ${figure("Open nodes", open.length)}
    </dl>
    <div class="cluster">
      ${bars(stretches, `Open nodes: ${size(holders.free)} free`)}
      <p><b>${cores(holders.free)}</b> free of ${cores(whole)}</p>
      <p><b>${gibibytes(holders.free)}</b> free of ${gibibytes(whole)}</p>
    </div>
  </section>`;
}
