import { LABEL } from "../../shared/pods/labels.ts";
import { minus, plus, type Room } from "../../shared/pods/room.ts";
import { type Berth, phaseOf } from "../model/berth.ts";
import type { Scout } from "../state/berths.ts";
import type { Agent, FleetNode } from "../state/nodes.ts";
import type { Ledger } from "../state/ledger.ts";
import type { History } from "./history.ts";
import { type JobRef, runUrl } from "../model/job.ts";
import type { PoolRuntime } from "../control/intake/intake.ts";
import { noBerths, roomOf } from "../decide/berth-index.ts";
import type { Chores } from "../control/finish/sweeper.ts";
import type { Reconciler, World } from "../control/reconciler.ts";
import type { Term } from "../term.ts";
import { type Candidate, explainWaits, obstacle, tally } from "./explain.ts";
import type { JobStatus, NodeStatus, PoolStatus, Status } from "../../shared/protocol/status.ts";

export interface Sources extends World {
  term: Term;
  ledger: Ledger;
  reconciler: Reconciler;
  chores: Chores;
  history: History;
}

const QUEUE_SHOWN = 100;

function jobStatus({ ledger }: Sources, set: string, job: JobRef | undefined): JobStatus | undefined {
  const url = ledger.sets[set]?.github.url;
  return job && url ? { name: job.name, url: runUrl(url, job) } : undefined;
}

function roomStatus({ advert }: Agent, ours: Berth[]): NodeStatus["room"] {
  const { allocatable, free, reclaimable } = advert;
  const bound = ours.filter(({ id }) => id in advert.berths);
  const clamp = ({ cpu = 0, memory = 0 }: Room): Room => ({ cpu: Math.max(0, cpu), memory: Math.max(0, memory) });
  const berths = clamp(roomOf(bound));
  const neighbours = clamp(minus(minus(allocatable, berths), plus(free, reclaimable)));
  return { berths, neighbours, reclaimable: clamp(reclaimable), free: clamp(free) };
}

function nodeStatus(sources: Sources, { name, labels, closure }: FleetNode): NodeStatus {
  const agent = sources.fleet.agents.get(name);
  const { starting, idle, busy, leaving } = sources.reconciler.census.byNode.get(name) ?? noBerths();
  const isOurs = labels[LABEL.enabled] === "true" || busy.length > 0;
  const ours = [...busy, ...idle, ...starting, ...leaving];
  return {
    name,
    os: labels["kubernetes.io/os"] ?? "",
    arch: labels["kubernetes.io/arch"] ?? "",
    state: (isOurs ? closure?.kind : "not-opted-in") ?? (!agent ? "no-agent" : agent.advert.closed ? "closed" : "open"),
    reason: closure?.reason ?? agent?.advert.closed,
    room: agent && roomStatus(agent, ours),
    load: agent?.advert.load,
    berths: ours.map((berth) => ({
      id: berth.id,
      pool: berth.pool,
      phase: phaseOf(berth),
      job: jobStatus(sources, berth.set, berth.job),
    })),
  };
}

function poolStatus(
  sources: Sources,
  pool: PoolRuntime,
  candidates: Candidate[],
  scouts: Scout[],
  now: number,
): PoolStatus {
  const { reconciler, term, history, chores, fleet } = sources;
  const { key, shape, statistics, listener, config } = pool;
  const { name, mode, os, intake, maxRunners } = config;
  const [berths, supply] = [reconciler.census.bySet.get(key) ?? noBerths(), reconciler.supplies.get(key)];
  const problems = term.problems.all().filter(({ set }) => set === key);
  const problem = problems.find(
    ({ topic }) => topic === "Pods" || topic === "Start" || topic === "Registration",
  )?.message;
  const obstacles = shape ? candidates.flatMap((candidate) => obstacle(shape, candidate) ?? []) : [];
  const resizeProblem =
    mode === "kubernetes" && fleet.agents.values().find(({ advert }) => advert.resizeProblem)?.advert.resizeProblem;
  const waiting = supply?.demand.waiting ?? 0;
  const queue = history.waiting
    .values()
    .filter(({ set }) => set === key)
    .toArray();
  return {
    name,
    mode,
    os,
    intake,
    maxRunners,
    minRunners: pool.warmth(now).minRunners,
    room: shape?.room,
    waiting,
    starting: berths.starting.length,
    idle: berths.idle.length,
    busy: berths.busy.length,
    leaving: berths.leaving.length,
    scouts: scouts.length,
    waits: supply
      ? explainWaits({
          now,
          shape,
          supply,
          berths,
          scouts,
          candidates,
          maxRunners,
          problem,
          slowStart: chores.slowStarts.get(key),
        })
      : [],
    fit: {
      nodes: shape ? candidates.length - obstacles.length : 0,
      others: tally(obstacles.map(({ words }) => words)),
      obstacles: [...new Set(obstacles.map(({ kind }) => kind))],
    },
    notes: [...(shape?.notes ?? []), ...(resizeProblem ? [resizeProblem] : [])],
    github: {
      url: config.github.url,
      healthy: statistics !== undefined && !problems.some(({ topic }) => topic === "GitHub"),
      pollAgeSeconds: listener.answeredAt && Math.round((now - listener.answeredAt) / 1000),
      capacity: pool.capacity,
      assigned: statistics?.totalAssignedJobs ?? 0,
      running: statistics?.totalRunningJobs ?? 0,
      registered: statistics?.totalRegisteredRunners ?? 0,
    },
    startSeconds: history.starts.get(key) ?? [],
    queue: queue
      .slice(Math.max(0, queue.length - waiting))
      .slice(0, QUEUE_SHOWN)
      .flatMap(({ job }) => jobStatus(sources, key, job) ?? []),
  };
}

export function gatherStatus(sources: Sources): Status {
  const { term, fleet, book, pools, reconciler, history, ledger } = sources;
  const now = term.clock();
  const sites = new Map(reconciler.sites.map((site) => [site.name, site]));
  const nodes = [...fleet.nodes.values()].map((node) => ({ node, status: nodeStatus(sources, node) }));
  const candidates = nodes.map(({ node, status }) => ({
    node,
    state: status.state,
    site: sites.get(node.name),
    attainable: fleet.agents.get(node.name)?.advert.attainable,
  }));
  const scouts = Map.groupBy(book.scouts.values(), ({ set }) => set);
  return {
    now,
    leader: term.identity,
    draining: ledger.draining,
    pools: [...pools.active.values()].map((pool) =>
      poolStatus(sources, pool, candidates, scouts.get(pool.key) ?? [], now),
    ),
    nodes: nodes.map(({ status }) => status),
    problems: term.problems.all(),
    failures: history.failures.map(({ berth: { id, pool, node, set, job }, ...failure }) => ({
      ...failure,
      pool,
      node,
      berth: id,
      job: jobStatus(sources, set, job),
    })),
  };
}
