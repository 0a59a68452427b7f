import { describeRoom, type Room, shortOf } from "../../shared/pods/room.ts";
import type { NodeStatus, Obstacle, Wait } from "../../shared/protocol/status.ts";
import { SECOND } from "../../shared/runtime/time.ts";
import type { ByPhase } from "../decide/berth-index.ts";
import { mismatch } from "../decide/match.ts";
import type { OpenNode } from "../decide/place.ts";
import type { Supply } from "../decide/supply.ts";
import type { NodeTraits } from "../model/node.ts";
import type { Scout } from "../model/scout.ts";
import type { Shape } from "../model/shape.ts";

/** What it takes to say why a berth is not on a node. */
export interface NodeFacts {
  traits: NodeTraits;
  state: NodeStatus["state"];
  /** Unset if the last pass did not find the node open. */
  open: OpenNode | undefined;
  /** The largest berth that could ever fit. */
  attainable: Room | undefined;
}

const STATE_WORDS: Record<NodeStatus["state"], string> = {
  open: "just opening",
  draining: "draining",
  "not-ready": "not ready",
  "not-opted-in": "not opted in",
  "no-agent": "without an agent",
  closed: "under memory pressure",
};

const RESOURCE_WORDS: Record<string, string> = { cpu: "CPU", pods: "pod slots" };
const resourceWord = (resource: string) => RESOURCE_WORDS[resource] ?? resource;

/** Why the node could not hold the berth even if it were empty. */
export function obstacle(
  shape: Shape,
  { traits, state, open, attainable }: NodeFacts,
): { kind: Obstacle; words: string } | undefined {
  if (!open || !attainable) return { kind: state, words: STATE_WORDS[state] };
  const unsuited = mismatch(shape.constraints, traits);
  if (unsuited) return unsuited;
  const short = shortOf(shape.room, attainable);
  return short ? { kind: "size", words: `too small in ${resourceWord(short)}` } : undefined;
}

/** Takes one reason for each node, and gives a sentence such as "3 nodes are short of CPU, 1 is draining". */
export function tally(reasons: string[]): string {
  const groups = [...Map.groupBy(reasons, (reason) => reason)].sort((a, b) => b[1].length - a[1].length);
  const clauses = groups.map(([reason, { length }], index) => {
    const noun = length === 1 ? " node" : " nodes";
    const verb = length === 1 ? "is" : "are";
    return `${length}${index === 0 ? noun : ""} ${verb} ${reason}`;
  });
  return clauses.join(", ");
}

function whyNotOn(node: NodeFacts, shape: Shape, { request }: Supply): string {
  const lasting = obstacle(shape, node);
  if (lasting || !node.open) return lasting?.words ?? "";
  if (request?.avoid.has(node.open.name)) return "avoided after refusing this pool";
  const short = shortOf(shape.room, node.open.free, node.open.reclaimable);
  return short ? `short of ${resourceWord(short)}` : "kept for another pool";
}

function whyNoRoom({ shape, supply, nodes, scouts, now }: WaitInput): string {
  if (!shape) return "";
  const reasons = tally(nodes.map((node) => whyNotOn(node, shape, supply)));
  const clauses = [`needs ${describeRoom(shape.room)}: ${reasons || "the cluster has no nodes"}`];
  if (scouts.length > 0) {
    const oldest = Math.min(...scouts.map(({ requestedAt }) => requestedAt));
    clauses.push(`a scout has waited ${Math.round((now - oldest) / SECOND)} s`);
  }
  if (supply.placement?.reserved) clauses.push(`${supply.placement.reserved} is being kept for it`);
  return clauses.join("; ");
}

export interface WaitInput {
  now: number;
  shape: Shape | undefined;
  supply: Supply;
  /** How many placed berths wait for their room to be cleared. */
  clearing: number;
  berths: ByPhase;
  scouts: Scout[];
  nodes: NodeFacts[];
  maxRunners: number;
  /** The pool's problem that keeps berths from starting. */
  problem: string | undefined;
  /** The newest Event of a pod that is slow to start. */
  slowStart: string | undefined;
}

/** Gives each waiting job of a pool one reason. Jobs are counted off against the reasons, nearest to a start first. */
export function explainWaits(input: WaitInput): Wait[] {
  const { supply, clearing, berths, maxRunners, problem, slowStart } = input;
  const { demand, placement, request } = supply;
  const waits: Wait[] = [];
  let unexplained = demand.waiting;
  function explain(reason: Wait["reason"], most: number, message: () => string): void {
    const jobs = Math.min(unexplained, most);
    unexplained -= jobs;
    if (jobs > 0) waits.push({ reason, jobs, message: message() });
  }

  const coming = berths.starting.length + berths.idle.length;
  const heldBack = demand.forJobs - (request?.wants.jobs ?? 0);
  explain("starting", coming, () => ["a runner is starting", problem ?? slowStart].filter(Boolean).join(": "));
  explain("starting", clearing, () => "there is room, and pods of negative priority are leaving it");
  explain(
    "paced",
    placement?.paced ?? 0,
    () => "there is room, and earlier pods are starting there; jobs.startsPerNode sets the pace",
  );
  explain("no-room", placement?.unplaced.jobs ?? 0, () => whyNoRoom(input));
  explain("failing", heldBack, () => problem ?? "the pool's pods are being checked");
  explain("max-runners", unexplained, () =>
    maxRunners === 0 ? "the pool is paused by maxRunners: 0" : `the pool is at maxRunners, ${maxRunners}`,
  );
  return waits;
}
