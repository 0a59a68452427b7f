import { LABEL } from "../../shared/pods/labels.ts";
import { minus, plus, type Room } from "../../shared/pods/room.ts";
import type { JobRef } from "../../shared/protocol/ledger.ts";
import type { Advert } from "../../shared/protocol/messages.ts";
import type {
  FailureStatus,
  JobStatus,
  NodeStatus,
  PoolStatus,
  Problem,
  Status,
  Topic,
} from "../../shared/protocol/status.ts";
import { SECOND } from "../../shared/runtime/time.ts";
import { roomOf } from "../decide/berth-index.ts";
import type { Pass } from "../decide/pass.ts";
import { type Berth, jobOf, reportedPhase } from "../model/berth.ts";
import { runUrl } from "../model/job.ts";
import type { NodeState } from "../model/node.ts";
import { type PoolState, shapeOf } from "../model/pool/pool.ts";
import type { Scout } from "../model/scout.ts";
import type { Shape } from "../model/shape.ts";
import type { Ledger } from "../state/ledger.ts";
import type { NodeStore } from "../state/nodes.ts";
import type { PausePodStore } from "../state/pause-pods.ts";
import type { PoolStore } from "../state/pools.ts";
import type { Problems } from "../state/problems.ts";
import { explainWaits, type NodeFacts, obstacle, tally } from "./explain.ts";
import type { Failure, History } from "./history.ts";

export interface Sources {
  now: number;
  leader: string;
  pass: Pass;
  nodes: Pick<NodeStore, "nodes" | "agents">;
  pools: Pick<PoolStore, "all">;
  pausePods: Pick<PausePodStore, "scouts">;
  ledger: Pick<Ledger, "scaleSets" | "draining">;
  problems: Pick<Problems, "all">;
  history: Pick<History, "failures" | "starts" | "waiting">;
  /** By pool key. */
  slowStarts: ReadonlyMap<string, string>;
}

const QUEUE_SHOWN = 100;
/** The problems that keep a pool's berths from starting. */
const START_TOPICS: Topic[] = ["Pods", "Start", "Registration"];

function jobStatus({ ledger }: Sources, poolKey: string, job: JobRef | undefined): JobStatus | undefined {
  const url = ledger.scaleSets.get(poolKey)?.github.url;
  return job && url ? { name: job.name, url: runUrl(url, job) } : undefined;
}

function roomStatus(advert: Advert, ours: Berth[]): NodeStatus["room"] {
  const { allocatable, free, reclaimable } = advert;
  const bound = ours.filter(({ id }) => id in advert.berths);
  const clamp = ({ cpu = 0, memory = 0 }: Room): Room => ({ cpu: Math.max(0, cpu), memory: Math.max(0, memory) });
  const berths = clamp(roomOf(bound));
  const neighbours = clamp(minus(minus(allocatable, berths), plus(free, reclaimable)));
  return { berths, neighbours, reclaimable: clamp(reclaimable), free: clamp(free) };
}

function stateOf({ labels, closure }: NodeState, advert: Advert | undefined, runsJobs: boolean): NodeStatus["state"] {
  if (labels[LABEL.enabled] !== "true" && !runsJobs) return "not-opted-in";
  if (closure) return closure.kind;
  if (!advert) return "no-agent";
  return advert.closed ? "closed" : "open";
}

function nodeStatus(sources: Sources, node: NodeState): NodeStatus {
  const { name, labels, closure } = node;
  const advert = sources.nodes.agents.get(name)?.advert;
  const { starting, idle, busy, leaving } = sources.pass.index.onNode(name);
  const ours = [...busy, ...idle, ...starting, ...leaving];
  return {
    name,
    os: labels["kubernetes.io/os"] ?? "",
    arch: labels["kubernetes.io/arch"] ?? "",
    state: stateOf(node, advert, busy.length > 0),
    reason: closure?.reason ?? advert?.closed,
    room: advert && roomStatus(advert, ours),
    load: advert?.load,
    berths: ours.map((berth) => ({
      id: berth.id,
      pool: berth.pool,
      phase: reportedPhase(berth),
      job: jobStatus(sources, berth.poolKey, jobOf(berth)?.ref),
    })),
  };
}

function fitOf(shape: Shape | undefined, nodes: NodeFacts[]): PoolStatus["fit"] {
  if (!shape) return { nodes: 0, others: "", obstacles: [] };
  const obstacles = nodes.flatMap((node) => obstacle(shape, node) ?? []);
  return {
    nodes: nodes.length - obstacles.length,
    others: tally(obstacles.map(({ words }) => words)),
    obstacles: [...new Set(obstacles.map(({ kind }) => kind))],
  };
}

function notesOf({ nodes }: Sources, pool: PoolState): string[] {
  const notes = shapeOf(pool)?.notes ?? [];
  if (pool.config.mode !== "kubernetes") return notes;
  const resizeProblem = nodes.agents.values().find(({ advert }) => advert.resizeProblem)?.advert.resizeProblem;
  return resizeProblem ? [...notes, resizeProblem] : notes;
}

function githubStatus({ config, session }: PoolState, problems: Problem[], now: number): PoolStatus["github"] {
  const { statistics, answeredAt, capacity } = session;
  return {
    url: config.github.url,
    healthy: statistics !== undefined && !problems.some(({ topic }) => topic === "GitHub"),
    pollAgeSeconds: answeredAt && Math.round((now - answeredAt) / SECOND),
    capacity,
    assigned: statistics?.totalAssignedJobs ?? 0,
    running: statistics?.totalRunningJobs ?? 0,
    registered: statistics?.totalRegisteredRunners ?? 0,
  };
}

/** If more jobs are named than wait, a message about the oldest ones was missed. */
function queueOf(sources: Sources, poolKey: string, waiting: number): JobStatus[] {
  const named = [...sources.history.waiting.values()].filter((each) => each.poolKey === poolKey);
  const newest = named.slice(Math.max(0, named.length - waiting));
  return newest.slice(0, QUEUE_SHOWN).flatMap(({ job }) => jobStatus(sources, poolKey, job) ?? []);
}

function poolStatus(sources: Sources, pool: PoolState, nodes: NodeFacts[], scouts: Scout[]): PoolStatus {
  const { now, pass, history, slowStarts } = sources;
  const { key } = pool;
  const { name, mode, os, intake, maxRunners } = pool.config;
  const shape = shapeOf(pool);
  const berths = pass.index.ofPool(key);
  const supply = pass.supplies.get(key);
  const waiting = supply?.demand.waiting ?? 0;
  const problems = sources.problems.all().filter((problem) => problem.set === key);
  const causes = {
    problem: problems.find(({ topic }) => START_TOPICS.includes(topic))?.message,
    slowStart: slowStarts.get(key),
    clearing: pass.clearing.get(key) ?? 0,
  };
  return {
    name,
    mode,
    os,
    intake,
    maxRunners,
    minRunners: pool.warmth.minRunners,
    room: shape?.room,
    waiting,
    starting: berths.starting.length,
    idle: berths.idle.length,
    busy: berths.busy.length,
    leaving: berths.leaving.length,
    scouts: scouts.length,
    waits: supply ? explainWaits({ now, shape, supply, berths, scouts, nodes, maxRunners, ...causes }) : [],
    fit: fitOf(shape, nodes),
    notes: notesOf(sources, pool),
    github: githubStatus(pool, problems, now),
    startSeconds: history.starts.get(key) ?? [],
    queue: queueOf(sources, key, waiting),
  };
}

function failureStatus(sources: Sources, { kind, message, at, berth }: Failure): FailureStatus {
  const job = jobStatus(sources, berth.poolKey, jobOf(berth)?.ref);
  return { kind, message, at, pool: berth.pool, node: berth.node, berth: berth.id, job };
}

export function gatherStatus(sources: Sources): Status {
  const { now, leader, pass, pools, pausePods, ledger, problems, history } = sources;
  const openNodes = new Map(pass.openNodes.map((node) => [node.name, node]));
  const nodes: NodeStatus[] = [];
  const facts: NodeFacts[] = [];
  for (const node of sources.nodes.nodes.values()) {
    const status = nodeStatus(sources, node);
    const attainable = sources.nodes.agents.get(node.name)?.advert.attainable;
    nodes.push(status);
    facts.push({ traits: node, state: status.state, open: openNodes.get(node.name), attainable });
  }
  const scouts = Map.groupBy(pausePods.scouts.values(), ({ poolKey }) => poolKey);
  return {
    now,
    leader,
    draining: ledger.draining,
    pools: pools.all().map((pool) => poolStatus(sources, pool, facts, scouts.get(pool.key) ?? [])),
    nodes,
    problems: problems.all(),
    failures: history.failures.map((failure) => failureStatus(sources, failure)),
  };
}
