import type { Kube } from "../../shared/kube/client.ts";
import { lastEvent } from "../../shared/kube/events.ts";
import type { Logger } from "../../shared/runtime/log.ts";
import { type Clock, SECOND } from "../../shared/runtime/time.ts";
import type { BerthIndex } from "../decide/berth-index.ts";
import { AGENT_DEADLINE } from "../decide/scouts.ts";
import type { Berth } from "../model/berth.ts";
import { Periodic } from "../platform/periodic.ts";
import type { NodeStore } from "../state/nodes.ts";
import type { PoolStore } from "../state/pools.ts";
import type { ProblemSink } from "../state/problems.ts";

interface Parts {
  kube: Kube;
  log: Logger;
  clock: Clock;
  signal: AbortSignal;
  /** Where the agents' DaemonSet is. */
  namespace: string;
  nodes: Pick<NodeStore, "nodes" | "agents">;
  pools: Pick<PoolStore, "all">;
  problems: ProblemSink;
}

const SLOW_START = 20 * SECOND;
const NODES_NAMED = 5;

/** Finds the reasons for long waits that no other part meets: pods that are slow to start, and nodes with no agent. */
export class Diagnostics {
  readonly #parts: Parts;
  readonly #periodic: Periodic;
  readonly #slowStarts = new Map<string, string>();

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#periodic = new Periodic(parts);
  }

  /** By pool key: the newest Event of the pool's slowest starting pod. */
  get slowStarts(): ReadonlyMap<string, string> {
    return this.#slowStarts;
  }

  pass(index: BerthIndex): void {
    const now = this.#parts.clock();
    for (const { key } of this.#parts.pools.all()) this.#explainSlowStart(key, index.ofPool(key).starting, now);
    this.#reportMissingAgents(now);
  }

  #explainSlowStart(poolKey: string, starting: Berth[], now: number): void {
    const slowest = starting.find(({ stage, createdAt }) => !stage && now - createdAt > SLOW_START);
    const pod = slowest?.runnerPod.view;
    if (!pod) {
      this.#slowStarts.delete(poolKey);
      return;
    }
    this.#periodic.every(SLOW_START, `read the events of ${pod.name}`, async () => {
      const event = await lastEvent(this.#parts.kube, slowest.namespace, pod.uid);
      if (event) this.#slowStarts.set(poolKey, `${pod.name}: ${event.message}`);
    });
  }

  #reportMissingAgents(now: number): void {
    const { namespace, problems } = this.#parts;
    const { nodes, agents } = this.#parts.nodes;
    const missing = [...nodes.values()].filter(
      (node) => !node.closure && !agents.has(node.name) && now - node.agentAwaitedSince > AGENT_DEADLINE,
    );
    if (missing.length === 0) return problems.clear({ topic: "Agents" });
    const names = missing.slice(0, NODES_NAMED).map(({ name }) => name);
    const others = missing.length > NODES_NAMED ? " and others" : "";
    problems.raise(
      { topic: "Agents" },
      `no agent has come to ${names.join(", ")}${others} in 5 minutes, so scouts there hold room in vain: see kubectl -n ${namespace} describe daemonset`,
    );
  }
}
