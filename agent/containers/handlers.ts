import type { V1Pod } from "@kubernetes/client-node";
import { Refusal } from "../../shared/runtime/errors.ts";
import { CONTAINER, LABEL } from "../../shared/pods/labels.ts";
import { lineBatches } from "../../shared/runtime/lines.ts";
import type { Handlers, Link } from "../../shared/link/link.ts";
import { parseMessage } from "../../shared/protocol/messages.ts";
import { containerStatus, podTrouble } from "../../shared/pods/pod-trouble.ts";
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
import { lossOf, withWayOut } from "./progress.ts";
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
    const scope = childController(link.signal);
    try {
      const query = { container: STEP_CONTAINER, follow: true, timestamps: true, sinceTime: cursor.rewind() };
      for await (const lines of lineBatches(
        await kube.stream(`${pods.path(name)}/log`, query, 0, scope.signal),
        LONGEST_LINE,
      )) {
        const text = cursor.advance(lines);
        if (text) await link.call("output", { step, text, cursor: cursor.position }, HOUR);
      }
    } finally {
      scope.abort();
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
      const why = await pods.untilAtMost(5 * SECOND, workflow, (pod) => {
        const [trouble, code] = [
          pod && podTrouble(pod),
          pod && containerStatus(pod, CONTAINER.job)?.state?.terminated?.exitCode,
        ];
        return (
          lossOf(pod) ?? (trouble ? withWayOut(trouble) : code === undefined ? undefined : `it exited with ${code}`)
        );
      });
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
      const { noSlot } = await pods.untilStarted(name, (pod) => {
        const [loss, trouble, state] = [
          lossOf(pod),
          pod && podTrouble(pod),
          pod && containerStatus(pod, STEP_CONTAINER)?.state,
        ];
        if (pod?.status?.reason === "OutOfpods") return { noSlot: true };
        if (loss || (trouble && trouble.kind !== "oom")) throw new Refusal(loss ?? (trouble && withWayOut(trouble)));
        return state?.running || state?.terminated ? { noSlot: false } : undefined;
      });
      if (!noSlot) return;
      await pods.removeAndWait(name);
      throw new Error("the node has no free pod slot");
    },

    async followStep(params) {
      const { step, cursor: position } = parseMessage(followStepSchema, params);
      const [name, cursor] = [stepPodName(id, step), new LogCursor(position)];
      const endOf = (pod: V1Pod | undefined) => {
        const [exitCode, trouble] = [
          pod && containerStatus(pod, STEP_CONTAINER)?.state?.terminated?.exitCode,
          pod && podTrouble(pod),
        ];
        if (exitCode !== undefined) return { exitCode, trouble: trouble && withWayOut(trouble) };
        if (!pod || pod.status?.phase === "Failed")
          throw new Refusal(`the step's end is unknown, so it has failed: ${lossOf(pod)}`);
        return undefined;
      };
      // A stream can end early and look complete, so only one that began after the container's end is the last.
      for (let end = endOf(view.pods.get(name)); ; end = await pods.untilAtMost(2 * SECOND, name, endOf)) {
        await relayLog(name, step, cursor);
        if (end) return end;
      }
    },

    removeStep: (params) => pods.remove(stepPodName(id, parseMessage(stepSchema, params).step)),
  };
}
