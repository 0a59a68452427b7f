import type { V1Node } from "@kubernetes/client-node";
import type { Link } from "../../shared/link/link.ts";
import type { Advert, AgentApi } from "../../shared/protocol/messages.ts";
import type { Clock } from "../../shared/runtime/time.ts";
import { type NodeEvent, type NodeState, nodeAfter, observeNode } from "../model/node.ts";

export interface Agent {
  link: Link<AgentApi>;
  advert: Advert;
}

/** The nodes and the agents that are connected. Nodes come from our own watch, since an agent dies with its node. */
export class NodeStore {
  readonly #nodes = new Map<string, NodeState>();
  readonly #agents = new Map<string, Agent>();
  readonly #clock: Clock;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get nodes(): ReadonlyMap<string, NodeState> {
    return this.#nodes;
  }

  /** By node name. */
  get agents(): ReadonlyMap<string, Agent> {
    return this.#agents;
  }

  nodeSeen(node: V1Node): void {
    const name = node.metadata?.name ?? "";
    this.#nodes.set(name, observeNode(this.#nodes.get(name), node, this.#clock()));
  }

  /** A node of the same name may have taken its place already. */
  nodeGone(name: string, uid: string): void {
    if (this.#nodes.get(name)?.uid === uid) this.#nodes.delete(name);
  }

  apply(name: string, event: NodeEvent): void {
    const node = this.#nodes.get(name);
    if (node) this.#nodes.set(name, nodeAfter(node, event, this.#clock()));
  }

  agentAdvertised(name: string, agent: Agent): void {
    this.#agents.set(name, agent);
  }

  /** Ignores the end of a link that a newer one has replaced. */
  linkEnded(name: string, link: Agent["link"]): void {
    if (this.#agents.get(name)?.link !== link) return;
    this.#agents.delete(name);
    this.apply(name, "agent-left");
  }
}
