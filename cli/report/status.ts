import type { Release } from "../../shared/config/release.ts";
import { describeRoom } from "../../shared/pods/room.ts";
import type { NodeStatus, PoolStatus, Status } from "../../shared/protocol/status.ts";
import { counted } from "../terminal.ts";
import { age, describeFailure, table } from "./format.ts";

const NODES_SHOWN = 20;
const FAILURES_SHOWN = 5;

function gitHubState({ name, github }: PoolStatus, { problems }: Status): string {
  if (github.healthy) return "ok";
  return problems.some(({ pool, topic }) => pool === name && topic === "GitHub") ? "failing" : "connecting";
}

function poolRow(pool: PoolStatus, status: Status) {
  const { name, mode, os, room, waiting, starting, idle, busy, maxRunners } = pool;
  const link = gitHubState(pool, status);
  return [name, mode, os, room ? describeRoom(room) : "-", waiting, starting, idle, busy, maxRunners, link];
}

function nodeRow({ name, os, arch, state, reason, room, berths }: NodeStatus) {
  const free = (resource: string, unit: number, suffix: string) => {
    if (!room) return "-";
    const show = (amount: number) => `${Number((amount / unit).toFixed(1))}${suffix}`;
    const total = Object.values(room).reduce((sum, part) => sum + (part[resource] ?? 0), 0);
    return `${show((room.free[resource] ?? 0) + (room.reclaimable[resource] ?? 0))} of ${show(total)}`;
  };
  const busy = berths.filter(({ phase }) => phase === "busy").length;
  const standing = reason && state !== "not-opted-in" && state !== "not-ready" ? `${state}: ${reason}` : state;
  return [name, `${os}/${arch}`, free("cpu", 1000, ""), free("memory", 2 ** 30, "Gi"), berths.length, busy, standing];
}

/** Nodes in trouble come first, then open ones, then those that have not opted in. */
function rank({ state }: NodeStatus): number {
  if (state === "not-opted-in") return 2;
  return state === "open" ? 1 : 0;
}

function nodeLines(nodes: NodeStatus[], wide: boolean): string[] {
  const sorted = nodes.toSorted(
    (a, b) => rank(a) - rank(b) || b.berths.length - a.berths.length || (a.name < b.name ? -1 : 1),
  );
  const shown = wide ? sorted : sorted.slice(0, NODES_SHOWN);
  const lines = table([["NODE", "OS", "FREE CPU", "FREE MEMORY", "BERTHS", "BUSY", "STATE"], ...shown.map(nodeRow)]);
  if (shown.length === nodes.length) return lines;
  const states = [...Map.groupBy(sorted, ({ state }) => state)].map(([state, { length }]) => `${length} ${state}`);
  return [...lines, `${shown.length} of ${nodes.length} nodes (${states.join(", ")}); -o wide lists all`];
}

const section = (title: string, lines: string[]) =>
  lines.length > 0 ? ["", title, ...lines.map((line) => `  ${line}`)] : [];

export function statusLines(status: Status, release: Release, wide: boolean): string[] {
  const { now, leader, draining, pools, nodes, problems, failures } = status;
  const heading = ["POOL", "MODE", "OS", "BERTH", "WAITING", "STARTING", "IDLE", "BUSY", "MAX", "GITHUB"];
  return [
    `Release ${release.name} in ${release.namespace}, led by ${leader}`,
    ...(draining ? ["Drained: no pool takes jobs until berth drain --cancel"] : []),
    "",
    ...(pools.length > 0 ? table([heading, ...pools.map((pool) => poolRow(pool, status))]) : ["No pool runs."]),
    ...section(
      "Problems",
      problems.map(({ pool, message, since }) => `${pool ? `${pool}: ` : ""}${message} (for ${age(now - since)})`),
    ),
    ...section(
      "Waits",
      pools.flatMap(({ name, waits }) =>
        waits.map(({ jobs, message }) => `${name}, ${counted(jobs, "job")}: ${message}`),
      ),
    ),
    ...section(
      "Recent failures",
      failures.slice(wide ? 0 : -FAILURES_SHOWN).map((failure) => describeFailure(failure, now)),
    ),
    "",
    ...nodeLines(nodes, wide),
  ];
}
