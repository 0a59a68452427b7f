import { Gauge, type Registry } from "prom-client";
import type { PoolStatus, Status, WaitReason } from "../../shared/protocol/status.ts";

type Add = (labels: Record<string, string>, amount?: number) => void;
type Definition = [name: string, help: string, labelNames: string[], fill: (status: Status, add: Add) => void];

const WAITS: WaitReason[] = ["starting", "paced", "no-room", "max-runners", "failing"];
const PHASES = ["starting", "idle", "busy", "leaving", "scouts"] as const;

/** ARC's gauges, under ARC's names and with its label `name` for the pool. */
const ARC_GAUGES: Record<string, [help: string, value: (pool: PoolStatus) => number]> = {
  gha_assigned_jobs: [
    "Jobs that GitHub has assigned to the pool, running ones included.",
    (pool) => pool.github.assigned,
  ],
  gha_running_jobs: ["Jobs that GitHub counts as running.", (pool) => pool.github.running],
  gha_registered_runners: ["Runners that GitHub knows.", (pool) => pool.github.registered],
  gha_busy_runners: ["Runners with a job.", (pool) => pool.busy],
  gha_idle_runners: ["Runners that wait for a job.", (pool) => pool.idle],
  gha_min_runners: ["Idle runners to keep.", (pool) => pool.minRunners],
  gha_max_runners: ["The most runners at once.", (pool) => pool.maxRunners],
  gha_desired_runners: [
    "Runners that the pool wants.",
    (pool) => Math.min(pool.maxRunners, pool.busy + pool.waiting + pool.minRunners),
  ],
};

const perPool = (fill: (pool: PoolStatus, add: Add) => void) => (status: Status, add: Add) => {
  for (const pool of status.pools) fill(pool, add);
};

const GAUGES: Definition[] = [
  ...Object.entries(ARC_GAUGES).map(
    ([name, [help, value]]): Definition => [
      name,
      help,
      ["name"],
      perPool((pool, add) => add({ name: pool.name }, value(pool))),
    ],
  ),
  ["berth_leader", "1 on the replica that leads.", [], (_, add) => add({})],
  [
    "berth_berths",
    "Berths by phase, and scouts.",
    ["pool", "phase"],
    perPool((pool, add) => {
      for (const phase of PHASES) add({ pool: pool.name, phase }, pool[phase]);
    }),
  ],
  [
    "berth_waiting_jobs",
    "Jobs without a runner, by reason.",
    ["pool", "reason"],
    perPool(({ name, waits }, add) => {
      for (const reason of WAITS) add({ pool: name, reason }, 0);
      for (const { reason, jobs } of waits) add({ pool: name, reason }, jobs);
    }),
  ],
  [
    "berth_github_up",
    "1 while the pool has a working session at GitHub.",
    ["pool"],
    perPool(({ name, github }, add) => add({ pool: name }, Number(github.healthy))),
  ],
  [
    "berth_poll_age_seconds",
    "Since GitHub last answered a poll.",
    ["pool"],
    perPool(({ name, github }, add) => {
      if (github.pollAgeSeconds !== undefined) add({ pool: name }, github.pollAgeSeconds);
    }),
  ],
  [
    "berth_problems",
    "Open problems; `berth status` has their words.",
    ["pool", "topic"],
    ({ problems }, add) => {
      for (const { pool = "", topic } of problems) add({ pool, topic });
    },
  ],
  [
    "berth_nodes",
    "Nodes by state.",
    ["os", "state"],
    ({ nodes }, add) => {
      for (const { os, state } of nodes) add({ os, state });
    },
  ],
  [
    "berth_room",
    "Cores and bytes on nodes with an agent, by who holds them.",
    ["resource", "holder"],
    ({ nodes }, add) => {
      for (const [holder, { cpu = 0, memory = 0 }] of nodes.flatMap(({ room }) => Object.entries(room ?? {}))) {
        add({ resource: "cpu", holder }, cpu / 1000);
        add({ resource: "memory", holder }, memory);
      }
    },
  ],
];

/** Registers the gauges, and returns what sets them from the status. A replica that does not lead has none. */
export function statusGauges(registry: Registry): (status: Status | undefined) => void {
  const gauges = GAUGES.map(([name, help, labelNames, fill]) => ({
    gauge: new Gauge({ name, help, labelNames, registers: [registry] }),
    fill,
  }));
  return (status) => {
    for (const { gauge, fill } of gauges) {
      gauge.reset();
      if (status) fill(status, (labels, amount = 1) => gauge.inc(labels, amount));
    }
  };
}
