import type { V1Pod } from "@kubernetes/client-node";
import { LABEL } from "../../shared/pods/labels.ts";
import { lineBatches } from "../../shared/runtime/lines.ts";
import type { Handlers, Link } from "../../shared/link/link.ts";
import { parseMessage } from "../../shared/protocol/messages.ts";
import { childController } from "../../shared/runtime/abort.ts";
import { HOUR, SECOND } from "../../shared/runtime/time.ts";
import type { AgentContext } from "../node/context.ts";
import {
  followStepSchema,
  type PodApi,
  type SupervisorApi,
  startStepSchema,
  stepSchema,
  workflowSchema,
} from "../../shared/protocol/pod-messages.ts";
import { factsOf } from "./berth-facts.ts";
import { BerthPods } from "./berth-pods.ts";
import { stepEndOf, stepStartOf, whyJobContainerEnded } from "./endings.ts";
import { awaitReadiness } from "./readiness.ts";
import { LogCursor } from "./step-log.ts";
import { draftStep, draftWorkflow, STEP_CONTAINER, stepPodName, workflowPodName } from "./drafts.ts";

const MOST_PODS_PER_BERTH = 16;
const LONGEST_LINE = 128 * 1024;

/** What a runner pod may ask about containers. Every pod name derives from the caller's own. */
export function containerHandlers(
  context: AgentContext,
  runner: V1Pod,
  link: Link<SupervisorApi>,
): Handlers<Omit<PodApi, "state" | "register">> {
  const { view, kube } = context;
  const id = runner.metadata?.name ?? "";
  const workflow = workflowPodName(id);
  const say = (line: string) => link.tell("progress", line);
  const pods = new BerthPods(context, link.signal, say);
  const facts = () => factsOf(view.pods.get(id) ?? runner, view.node?.status?.allocatable?.memory ?? "0");
  const creating = new Set<string>();

  async function relayLog(name: string, step: number, cursor: LogCursor): Promise<void> {
    const finished = childController(link.signal);
    try {
      const query = { container: STEP_CONTAINER, follow: true, timestamps: true, sinceTime: cursor.rewind() };
      const log = await kube.stream(`${pods.path(name)}/log`, query, 0, finished.signal);
      for await (const lines of lineBatches(log, LONGEST_LINE)) {
        const text = cursor.advance(lines);
        if (text) await link.call("output", { step, text, cursor: cursor.position }, HOUR);
      }
    } finally {
      finished.abort();
    }
  }

  return {
    async prepare(params) {
      const draft = draftWorkflow(facts(), parseMessage(workflowSchema, params));
      await pods.create(draft);
      return draft.prepared;
    },

    awaitWorkflow: (params) => awaitReadiness(pods, draftWorkflow(facts(), parseMessage(workflowSchema, params)), say),

    async whyEnded() {
      const why = await pods.untilAtMost(5 * SECOND, workflow, whyJobContainerEnded);
      return why ?? "Kubernetes has not said why; a step may have killed the shell that runs steps";
    },

    release: () => pods.removeAndWait(workflow),

    async startStep(params) {
      const { step, container } = parseMessage(startStepSchema, params);
      const name = stepPodName(id, step);
      const existing = view.pods
        .values()
        .filter(({ metadata }) => metadata?.labels?.[LABEL.berth] === id && metadata.name !== name);
      if (existing.toArray().length + creating.size >= MOST_PODS_PER_BERTH)
        throw new Error(`a job can have ${MOST_PODS_PER_BERTH} pods at once`);
      const manifests = draftStep(facts(), step, container, view.pods.get(workflow));
      creating.add(name);
      await pods.create(manifests).finally(() => creating.delete(name));
      if ((await pods.untilStarted(name, stepStartOf)) === "started") return;
      await pods.removeAndWait(name);
      throw new Error("the node has no free pod slot");
    },

    async followStep(params) {
      const { step, cursor: position } = parseMessage(followStepSchema, params);
      const name = stepPodName(id, step);
      const cursor = new LogCursor(position);
      // A stream can break off and look complete, so the log is whole only after a read that began once the step had ended.
      let end = stepEndOf(view.pods.get(name));
      for (;;) {
        await relayLog(name, step, cursor);
        if (end) return end;
        end = await pods.untilAtMost(2 * SECOND, name, stepEndOf);
      }
    },

    removeStep: (params) => pods.remove(stepPodName(id, parseMessage(stepSchema, params).step)),
  };
}
