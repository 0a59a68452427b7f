import type { V1Node } from "@kubernetes/client-node";
import { paths } from "../../shared/kube/paths.ts";
import { watch } from "../../shared/kube/watch.ts";
import type { Link } from "../../shared/link/link.ts";
import type { Advert, AgentApi } from "../../shared/protocol/messages.ts";
import { type Closure, closureOf, nodeCondition } from "../../shared/kube/node-standing.ts";
import { SECOND } from "../../shared/runtime/time.ts";
import type { NodeTraits } from "../decide/match.ts";
import type { Term } from "../term.ts";

export interface Agent {
  link: Link<AgentApi>;
  advert: Advert;
}

export interface FleetNode extends NodeTraits {
  uid: string;
  closure: Closure | undefined;
  /** Since when the kubelet has not reported ready. */
  downSince: number | undefined;
  /** When the node was first seen, opened for berths, or last had its agent. */
  agentSeenAt: number;
  /** Idle runners were moved off it; until then it is a last resort. */
  emptyingUntil: number;
  pause?: { until: number; ms: number };
}

/** On top of the 50 s that Kubernetes waits before it calls a node unreachable. */
const LOST_AFTER = 20 * SECOND;
const PAUSE = { first: 100, longest: 5 * SECOND };

/** The nodes, from our own watch, since an agent dies with its node; and the agents that are connected. */
export class Fleet {
  readonly nodes = new Map<string, FleetNode>();
  readonly agents = new Map<string, Agent>();
  readonly #term: Term;

  constructor(term: Term) {
    this.#term = term;
  }

  watch(): Promise<void> {
    return watch<V1Node>(
      this.#term,
      paths.nodes,
      {},
      {
        put: (node) => this.#put(node),
        drop: ({ name, uid }) => {
          if (this.nodes.get(name)?.uid === uid) this.nodes.delete(name);
          this.#term.wake();
        },
      },
    );
  }

  advertise(node: string, agent: Agent): void {
    const before = this.agents.get(node);
    this.agents.set(node, agent);
    if (before?.link === agent.link) return;
    before?.link.close();
    agent.link.signal.addEventListener("abort", () => {
      if (this.agents.get(node)?.link !== agent.link) return;
      this.agents.delete(node);
      const known = this.nodes.get(node);
      if (known) known.agentSeenAt = this.#term.clock();
      this.#term.wake();
    });
  }

  /**
   * No pool starts a pod there until the agent has seen what took its room, so the room keeps its place in the turn.
   * Pauses that follow each other grow: the agent cannot see a pod that waits there for its volume.
   */
  pause(name: string): void {
    const [node, now] = [this.nodes.get(name), this.#term.clock()];
    const { until = 0, ms: last = 0 } = node?.pause ?? {};
    if (!node || now < until) return;
    const ms = now - until < SECOND ? Math.min(2 * last, PAUSE.longest) : PAUSE.first;
    node.pause = { until: now + ms, ms };
  }

  isLost(name: string, now: number): boolean {
    const node = this.nodes.get(name);
    return !node || (node.downSince !== undefined && now - node.downSince > LOST_AFTER && !this.agents.has(name));
  }

  #put(node: V1Node): void {
    const { name = "", uid = "", labels = {} } = node.metadata ?? {};
    const [before, now, closure] = [this.nodes.get(name), this.#term.clock(), closureOf(node)];
    this.nodes.set(name, {
      name,
      uid,
      labels,
      taints: node.spec?.taints ?? [],
      closure,
      downSince: nodeCondition(node, "Ready")?.status === "True" ? undefined : (before?.downSince ?? now),
      agentSeenAt: before && !before.closure ? before.agentSeenAt : now,
      emptyingUntil: before?.emptyingUntil ?? 0,
      pause: before?.pause,
    });
    this.#term.wake();
  }
}
