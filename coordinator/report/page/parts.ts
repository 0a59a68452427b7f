import { html } from "hono/html";
import type { Room } from "../../../shared/pods/room.ts";
import type { JobStatus, PoolStatus } from "../../../shared/protocol/status.ts";

/** Text that is put into an `html` template is escaped; only other templates are taken as markup. */
export type Html = ReturnType<typeof html>;

export const HUES = 8;

/** How a pool's berths are drawn: the class of its colour, and the size of one. */
export type Looks = Map<string, { hue: string; room: Room | undefined }>;

export const looksOf = (pools: PoolStatus[]): Looks =>
  new Map(pools.map(({ name, room }, index) => [name, { hue: `hue${index % HUES}`, room }]));

/** A pool that was removed may still have berths and failures. */
export const hueOf = (looks: Looks, pool: string): string => looks.get(pool)?.hue ?? "removed";

export const poolName = (looks: Looks, pool: string): Html =>
  html`<a class="pool-name" href="?q=${encodeURIComponent(pool)}"><i class="swatch ${hueOf(looks, pool)}"></i>${pool}</a>`;

export const nodeHref = (name: string): string => `?node=${encodeURIComponent(name)}`;

export function jobLink({ name, url }: JobStatus): Html {
  const text = name || "unnamed job";
  return /^https?:\/\//.test(url)
    ? html`<a class="job" href="${url}" target="_blank" rel="noreferrer">${text}</a>`
    : html`<span>${text}</span>`;
}

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
/** Rounds down, so that room for less than a berth never reads as room for one. */
const ROUGH = new Intl.NumberFormat("en", {
  maximumSignificantDigits: 3,
  roundingMode: "trunc",
  roundingPriority: "morePrecision",
  maximumFractionDigits: 0,
});

export const count = (number: number): string => WHOLE.format(number);
export const plural = (number: number, word: string): string => `${count(number)} ${word}${number === 1 ? "" : "s"}`;
export const cores = ({ cpu = 0 }: Room): string => `${ROUGH.format(cpu / 1000)} CPU`;
export const gibibytes = ({ memory = 0 }: Room): string => `${ROUGH.format(memory / 2 ** 30)} GiB`;
export const size = (room: Room): string => `${cores(room)}, ${gibibytes(room)}`;

export function duration(seconds: number): string {
  if (seconds < 10) return `${Number(seconds.toFixed(1))} s`;
  if (seconds < 100) return `${Math.round(seconds)} s`;
  if (seconds < 6000) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} days`;
}

export function ago(now: number, at: number): Html {
  const seconds = Math.max(0, Math.round((now - at) / 1000));
  return html`<time title="${new Date(at).toISOString()}">${duration(seconds)} ago</time>`;
}
