import type { V1Pod } from "@kubernetes/client-node";
import { Refusal } from "../../shared/runtime/errors.ts";
import { reviewToken } from "../../shared/kube/identity.ts";
import type { Dialer } from "../../shared/link/dialer.ts";
import type { Link } from "../../shared/link/link.ts";
import type { Host } from "../../shared/link/server.ts";
import {
  type CoordinatorApi,
  parseMessage,
  registerSchema,
  type Stage,
  stageSchema,
} from "../../shared/protocol/messages.ts";
import { MINUTE, SECOND, within } from "../../shared/runtime/time.ts";
import type { AgentContext } from "../node/context.ts";
import { type PodApi, type SupervisorApi, stateSchema } from "../../shared/protocol/pod-messages.ts";
import { containerHandlers } from "../containers/handlers.ts";
import { roleOf } from "../node/own-pods.ts";
import { type Deadline, deadlineOf } from "./deadline.ts";

/** The supervisor needs one link, and earlier ones may not have closed yet. Any more come from the job's own code. */
const LINKS_PER_BERTH = 3;

interface Session {
  stage?: Stage;
  /** Each open link, with the deadline that it was last sent. */
  links: Map<Link<SupervisorApi>, number | undefined>;
}

/** The links of this node's runner pods. A pod's token names its berth, and no request can name another. */
export class Supervisors implements Host<V1Pod, SupervisorApi> {
  readonly #context: AgentContext;
  readonly #coordinator: Dialer<CoordinatorApi>;
  readonly #onChange: () => void;
  readonly #sessions = new Map<string, Session>();

  constructor(context: AgentContext, coordinator: Dialer<CoordinatorApi>, onChange: () => void) {
    this.#context = context;
    this.#coordinator = coordinator;
    this.#onChange = onChange;
  }

  stageOf(berth: string): Stage | undefined {
    return this.#sessions.get(berth)?.stage;
  }

  async identify(token: string): Promise<V1Pod | undefined> {
    const { kube, names, release, nodeName, view } = this.#context;
    const identity = await reviewToken(kube, token, names.agentAudience);
    if (identity?.namespace !== release.jobNamespace || identity.node !== nodeName) return undefined;
    const pod = view.pods.get(identity.pod);
    const isRunner = pod?.metadata?.uid === identity.podUid && roleOf(pod) === "runner";
    return isRunner && (this.#sessions.get(identity.pod)?.links.size ?? 0) < LINKS_PER_BERTH ? pod : undefined;
  }

  accept(pod: V1Pod, link: Link<SupervisorApi>): void {
    const berth = pod.metadata?.name ?? "";
    const session: Session = this.#sessions.get(berth) ?? { links: new Map() };
    if (session.links.size >= LINKS_PER_BERTH) return link.close();
    this.#sessions.set(berth, session);
    session.links.set(link, undefined);
    link.signal.addEventListener("abort", () => session.links.delete(link));
    link.serve<PodApi>(
      {
        state: (params) => {
          const { stage } = parseMessage(stateSchema, params);
          const order = stageSchema.options;
          if (order.indexOf(stage) >= order.indexOf(session.stage ?? stage)) session.stage = stage;
          this.#onChange();
        },
        register: async (params) => {
          const { nonce } = parseMessage(registerSchema, params);
          if (session.stage && session.stage !== "unregistered")
            throw new Refusal("this berth has had its registration");
          const reached = (signal: AbortSignal) => this.#coordinator.connected(signal);
          const coordinator = await within(30 * SECOND, link.signal, reached).catch(() => {
            throw new Error("the agent cannot reach the coordinator");
          });
          return coordinator.call("register", { berth, nonce }, 3 * MINUTE);
        },
        ...containerHandlers(this.#context, pod, link),
      },
      { limited: true },
    );
  }

  /** Passes deadlines on, and forgets the berths whose pods have gone. */
  pass(notice: Deadline | undefined): void {
    const { view } = this.#context;
    for (const [berth, { links }] of this.#sessions) {
      const pod = view.pods.get(berth);
      // After a forced delete the container runs on for a moment, which is enough to fail its job properly.
      const deadline = pod ? deadlineOf(pod, notice) : { at: 0, reason: "its pod was deleted" };
      for (const [link, told] of links) {
        if (told === deadline?.at) continue;
        links.set(link, deadline?.at);
        link.tell("deadline", deadline ? { inMs: deadline.at - Date.now(), reason: deadline.reason } : null);
      }
      if (pod) continue;
      this.#sessions.delete(berth);
      for (const link of links.keys()) setTimeout(() => link.close(), SECOND).unref();
    }
  }
}
