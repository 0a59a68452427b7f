import { namesOf, type Release } from "../../../shared/config/release.ts";
import type { Kube } from "../../../shared/kube/client.ts";
import { reviewToken } from "../../../shared/kube/identity.ts";
import type { Host } from "../../../shared/link/server.ts";
import {
  type AgentApi,
  advertSchema,
  type CoordinatorApi,
  parseMessage,
  type Registration,
  relayedRegisterSchema,
} from "../../../shared/protocol/messages.ts";
import type { BerthStore } from "../../state/berths.ts";
import type { Agent, NodeStore } from "../../state/nodes.ts";

interface Parts {
  kube: Kube;
  release: Release;
  nodes: Pick<NodeStore, "agents" | "agentAdvertised" | "linkEnded">;
  berths: Pick<BerthStore, "applyStages">;
  registrar: { register(node: string, request: { berth: string; nonce: string }): Promise<Registration> };
  wake: () => void;
}

/** Takes the agents' links. An agent speaks for the node that its token names, and for no other. */
export function agentHost({ kube, release, nodes, berths, registrar, wake }: Parts): Host<string, AgentApi> {
  const names = namesOf(release);

  function takeAdvert(node: string, { link, advert }: Agent): void {
    const earlierLink = nodes.agents.get(node)?.link;
    nodes.agentAdvertised(node, { link, advert });
    berths.applyStages(node, advert.berths);
    wake();
    if (link === earlierLink) return;
    earlierLink?.close();
    link.signal.addEventListener("abort", () => {
      nodes.linkEnded(node, link);
      wake();
    });
  }

  return {
    async identify(token) {
      const identity = await reviewToken(kube, token, names.coordinatorAudience);
      const isAgent = identity?.namespace === release.namespace && identity.account === names.agentAccount;
      return isAgent ? identity.node : undefined;
    },
    accept(node, link) {
      link.serve<CoordinatorApi>(
        {
          advert: (params) => takeAdvert(node, { link, advert: parseMessage(advertSchema, params) }),
          register: (params) => registrar.register(node, parseMessage(relayedRegisterSchema, params)),
        },
        { limited: true },
      );
    },
  };
}
