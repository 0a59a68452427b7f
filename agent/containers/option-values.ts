// The values of options, as Docker spells them.
import { Refusal } from "../../shared/runtime/errors.ts";
import type { PortMapping } from "../../shared/protocol/pod-messages.ts";

function unreadable(what: string, text: string, example: string): Refusal {
  return new Refusal(`${JSON.stringify(text.slice(0, 80))} is not ${what}, such as ${example}`);
}

export function parseNumber(text: string): number {
  if (!/^\d{1,6}(\.\d{1,6})?$|^\.\d{1,6}$/.test(text)) throw unreadable("a number", text, "2");
  return Number(text);
}

/** Docker's units are binary, whatever their spelling. */
export function parseBytes(text: string): number {
  const [, digits, unit = ""] = /^(\d{1,15}(?:\.\d{1,6})?) ?([kmgt])?i?b?$/i.exec(text) ?? [];
  if (!digits) throw unreadable("a size", text, "512m or 2g");
  return Math.ceil(Number(digits) * 1024 ** (unit ? "kmgt".indexOf(unit.toLowerCase()) + 1 : 0));
}

const MILLISECONDS: Record<string, number> = { ns: 1e-6, us: 1e-3, ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

export function parseDuration(text: string): number {
  if (!/^(0|(\d{1,9}(\.\d{1,6})?(ns|us|ms|s|m|h)){1,6})$/.test(text))
    throw unreadable("a duration", text, "10s or 1m30s");
  return [...text.matchAll(/([\d.]+)([a-z]+)/g)].reduce(
    (sum, [, amount, unit = ""]) => sum + Number(amount) * (MILLISECONDS[unit] ?? 0),
    0,
  );
}

const MOST_PORTS_IN_RANGE = 100;

/** `[[address:]host:]container[/protocol]`, where either port may be a range. */
export function parsePorts(text: string): PortMapping[] {
  const match =
    /^(?:(?:[\d.]{7,15}:|\[[\da-f:]{2,39}\]:)?(?:(\d{1,5})(?:-\d{1,5})?)?:)?(\d{1,5})(?:-(\d{1,5}))?(?:\/(tcp|udp))?$/i.exec(
      text.trim(),
    );
  const host = Number(match?.[1] ?? 0);
  const first = Number(match?.[2]);
  const last = Number(match?.[3] ?? first);
  const length = last - first + 1;
  if (!(first > 0 && length > 0 && length <= MOST_PORTS_IN_RANGE && Math.max(last, host + length - 1) < 65_536)) {
    throw unreadable(
      "a port mapping",
      text,
      `5432, 8080:80 or 53:53/udp, with at most ${MOST_PORTS_IN_RANGE} ports in a range`,
    );
  }
  const protocol = match?.[4]?.toLowerCase() === "udp" ? "udp" : "tcp";
  return Array.from({ length }, (_, index) => ({ host: host && host + index, container: first + index, protocol }));
}
