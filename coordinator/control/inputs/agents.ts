import { reviewToken } from "../../../shared/kube/identity.ts";
import type { Host } from "../../../shared/link/server.ts";
import {
  type AgentApi,
  advertSchema,
  type CoordinatorApi,
  parseMessage,
  relayedRegisterSchema,
} from "../../../shared/protocol/messages.ts";
import type { Book } from "../../state/berths.ts";
import type { Registrar } from "../register/registrar.ts";
import type { Term } from "../../term.ts";
import type { Fleet } from "../../state/nodes.ts";

/** Takes the agents' links. An agent speaks for the node that its token names, and for no other. */
export function agentHost(term: Term, fleet: Fleet, book: Book, registrar: Registrar): Host<string, AgentApi> {
  const { kube, names, release } = term;
  return {
    async identify(token) {
      const identity = await reviewToken(kube, token, names.coordinatorAudience);
      const isAgent = identity?.namespace === release.namespace && identity.account === names.agentAccount;
      return isAgent ? identity.node : undefined;
    },
    accept(node, link) {
      link.serve<CoordinatorApi>(
        {
          advert(params) {
            const advert = parseMessage(advertSchema, params);
            fleet.advertise(node, { link, advert });
            book.noteStages(node, advert.berths);
            term.wake();
          },
          register: (params) => registrar.register(node, parseMessage(relayedRegisterSchema, params)),
        },
        { limited: true },
      );
    },
  };
}
