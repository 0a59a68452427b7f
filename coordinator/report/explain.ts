import { describeRoom, type Room, shortOf } from "../../shared/pods/room.ts";
import type { Scout } from "../state/berths.ts";
import { mismatch, type NodeTraits } from "../decide/match.ts";
import type { Site } from "../decide/place.ts";
import type { Shape } from "../control/launch/dry-run.ts";
import type { ByPhase } from "../decide/berth-index.ts";
import type { Supply } from "../decide/supply.ts";
import type { NodeStatus, Obstacle, Wait } from "../../shared/protocol/status.ts";

export interface Candidate {
  node: NodeTraits;
  state: NodeStatus["state"];
  site: Site | undefined;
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

const resourceWord = (resource: string) => ({ cpu: "CPU", pods: "pod slots" })[resource] ?? resource;

/** Why the node could not hold the berth even if it were empty. */
export function obstacle(
  { constraints, room }: Shape,
  { node, state, site, attainable }: Candidate,
): { kind: Obstacle; words: string } | undefined {
  if (!site || !attainable) return { kind: state, words: STATE_WORDS[state] };
  const short = shortOf(room, attainable);
  return (
    mismatch(constraints, node) ?? (short ? { kind: "size", words: `too small in ${resourceWord(short)}` } : undefined)
  );
}

/** Such as "3 nodes are short of CPU, 1 is draining". */
export function tally(reasons: string[]): string {
  return [...Map.groupBy(reasons, (reason) => reason)]
    .sort((a, b) => b[1].length - a[1].length)
    .map(
      ([reason, { length }], index) =>
        `${length}${index > 0 ? "" : length === 1 ? " node" : " nodes"} ${length === 1 ? "is" : "are"} ${reason}`,
    )
    .join(", ");
}

function noRoom(shape: Shape, { supply: { claim, placement }, candidates, scouts, now }: WaitInput): string {
  const reasons = candidates.map((candidate) => {
    const { site } = candidate;
    const lasting = obstacle(shape, candidate);
    if (lasting || !site) return lasting?.words ?? "";
    if (claim?.avoid.has(site.name)) return "avoided after refusing this pool";
    const short = shortOf(shape.room, site.free, site.reclaimable);
    return short ? `short of ${resourceWord(short)}` : "kept for another pool";
  });
  const oldest = Math.min(...scouts.map(({ madeAt }) => madeAt));
  return [
    `needs ${describeRoom(shape.room)}: ${tally(reasons) || "the cluster has no nodes"}`,
    scouts.length > 0 && `a scout has waited ${Math.round((now - oldest) / 1000)} s`,
    placement?.reserved && `${placement.reserved} is being kept for it`,
  ]
    .filter(Boolean)
    .join("; ");
}

export interface WaitInput {
  now: number;
  shape: Shape | undefined;
  supply: Supply;
  berths: ByPhase;
  scouts: Scout[];
  candidates: Candidate[];
  maxRunners: number;
  /** The pool's problem that keeps berths from starting, and the newest Event of a slow pod. */
  problem: string | undefined;
  slowStart: string | undefined;
}

/** Gives each waiting job of a pool one reason. */
export function explainWaits(input: WaitInput): Wait[] {
  const { shape, supply, berths, maxRunners, problem, slowStart } = input;
  const { demand, placement, claim } = supply;
  const waits: Wait[] = [];
  let left = demand.waiting;
  const add = (reason: Wait["reason"], most: number, message: () => string) => {
    const jobs = Math.min(left, most);
    left -= jobs;
    if (jobs > 0) waits.push({ reason, jobs, message: message() });
  };
  const coming = berths.starting.length + berths.idle.length;
  add("starting", coming, () => ["a runner is starting", problem ?? slowStart].filter(Boolean).join(": "));
  add("starting", supply.clearing ?? 0, () => "there is room, and pods of negative priority are leaving it");
  add(
    "paced",
    placement?.paced ?? 0,
    () => "there is room, and earlier pods are starting there; jobs.startsPerNode sets the pace",
  );
  add("no-room", placement?.unplaced.jobs ?? 0, () => (shape ? noRoom(shape, input) : ""));
  add("failing", demand.forJobs - (claim?.wants.jobs ?? 0), () => problem ?? "the pool's pods are being checked");
  add("max-runners", left, () =>
    maxRunners === 0 ? "the pool is paused by maxRunners: 0" : `the pool is at maxRunners, ${maxRunners}`,
  );
  return waits;
}
