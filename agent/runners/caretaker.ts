import type { V1Pod } from "@kubernetes/client-node";
import { BackgroundActions } from "../../shared/runtime/background-actions.ts";
import { hasStatus, tolerate } from "../../shared/kube/client.ts";
import { paths } from "../../shared/kube/paths.ts";
import { BUSY_PATCH, CONTAINER, LABEL } from "../../shared/pods/labels.ts";
import type { Stage } from "../../shared/protocol/messages.ts";
import { containerStatus, isFinished } from "../../shared/pods/pod-trouble.ts";
import type { AgentContext } from "../node/context.ts";
import { nextHandover } from "../containers/handover.ts";
import { CLEAN_UP_GRACE_SECONDS, roleOf } from "../node/own-pods.ts";

function hasEnded(runner: V1Pod): boolean {
  return isFinished(runner) || containerStatus(runner, CONTAINER.runner)?.state?.terminated !== undefined;
}

/** Protects busy runners, hands room over, and removes what has ended. None of it needs the coordinator. */
export class Caretaker {
  /** Why the latest hand-over failed, until one works. */
  resizeProblem: string | undefined;
  readonly #context: AgentContext;
  readonly #actions: BackgroundActions;
  readonly #stageOf: (berth: string) => Stage | undefined;
  /** Workflow pods that could not be resized, so that their room stays with the runner pod. */
  readonly #givenUp = new Set<string>();

  constructor(context: AgentContext, stageOf: (berth: string) => Stage | undefined) {
    this.#context = context;
    this.#actions = new BackgroundActions(context.log, context.signal);
    this.#stageOf = stageOf;
  }

  pass(): void {
    const { view } = this.#context;
    for (const [name, pod] of view.pods) {
      const runner = view.pods.get(pod.metadata?.labels?.[LABEL.berth] ?? "");
      if (!runner || hasEnded(runner)) this.#remove(name, pod);
      else if (pod === runner) this.#protect(name, pod);
      else if (roleOf(pod) === "workflow" && !this.#givenUp.has(name)) this.#handOver(name, runner, pod);
    }
    for (const name of this.#givenUp) if (!view.pods.has(name)) this.#givenUp.delete(name);
  }

  #path(name: string): string {
    return paths.pods(this.#context.release.jobNamespace, name);
  }

  #remove(name: string, { metadata }: V1Pod): void {
    if ((metadata?.deletionGracePeriodSeconds ?? Number.POSITIVE_INFINITY) <= CLEAN_UP_GRACE_SECONDS) return;
    this.#actions.run(`remove ${name}`, () => this.#context.kube.remove(this.#path(name), CLEAN_UP_GRACE_SECONDS));
  }

  #protect(name: string, { metadata }: V1Pod): void {
    if (this.#stageOf(name) !== "busy" || metadata?.labels?.[LABEL.busy]) return;
    this.#actions.run(`protect ${name}`, () =>
      this.#context.kube.patch(this.#path(name), BUSY_PATCH).catch(tolerate(404)),
    );
  }

  #handOver(name: string, runner: V1Pod, workflow: V1Pod): void {
    const giveUp = (why: string) => {
      const problem = `the room stays with the runner pod, so jobs fit but their containers get the least CPU weight: ${why}`;
      if (!this.resizeProblem) this.#context.log.warn({ pod: name }, problem);
      this.resizeProblem = problem.slice(0, 1000);
      this.#givenUp.add(name);
    };
    const next = nextHandover(runner, workflow);
    if (!next) return;
    if (next.step === "stuck") return giveUp(next.why);
    this.#actions.run(`${next.step} ${next.pod}`, async () => {
      try {
        await this.#context.kube.patch(`${this.#path(next.pod)}/resize`, next.patch);
        if (next.step === "shrink") this.resizeProblem = undefined;
      } catch (error) {
        if (!hasStatus(error, 400, 403, 404, 422)) throw error;
        const podIsGone = error.status === 404 && error.message.includes(next.pod);
        if (!podIsGone) giveUp(error.status === 404 ? "this cluster cannot resize pods" : error.message);
      }
    });
  }
}
