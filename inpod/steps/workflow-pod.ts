import { Refusal } from "../../shared/runtime/errors.ts";
import { childController } from "../../shared/runtime/abort.ts";
import { MINUTE, pause, SECOND } from "../../shared/runtime/time.ts";
import type { Prepared, Readiness, WorkflowRequest } from "../../shared/protocol/pod-messages.ts";
import type { Call } from "../runner/hook-protocol.ts";
import type { AgentLine } from "../agent/line.ts";
import { ask } from "./ask-agent.ts";
import { Dispatcher } from "./dispatcher.ts";
import type { Workspace } from "./workspace.ts";

/** How long a pod that keeps being lost before the first step is made again. */
const REMAKE_FOR = 10 * MINUTE;
const ANNOUNCE_WITHIN = 20 * SECOND;

const remaking = (why: string) => `making the job's pod again, as it was lost before the first step: ${why}`;

interface RunningPod {
  prepared: Prepared;
  dispatcher?: Dispatcher;
  musl: boolean;
  ip?: string;
}

/** The supervisor's side of the workflow pod's life. Until the first step, a pod that is lost is made again. */
export class WorkflowPod {
  readonly #agent: AgentLine;
  readonly #workspace: Workspace;
  #dispatchers = 0;
  #request: WorkflowRequest | undefined;
  #up: RunningPod | undefined;
  #hasRunSteps = false;

  constructor(agent: AgentLine, workspace: Workspace) {
    this.#agent = agent;
    this.#workspace = workspace;
  }

  async forStep(call: Call): Promise<{ dispatcher: Dispatcher; prepared: Prepared }> {
    if (this.#request && this.#up?.dispatcher?.dead && !this.#hasRunSteps) {
      call.say(remaking(await this.whyEnded()));
      await ask(this.#agent, "release", () => null, call);
      await this.bringUp(this.#request, call);
    }
    const { dispatcher, prepared } = this.#up ?? {};
    if (!dispatcher || !prepared) throw new Refusal("the job container did not start, so no step can run in it");
    this.#hasRunSteps = true;
    return { dispatcher, prepared };
  }

  whyEnded(): Promise<string> {
    return this.#agent
      .ask("whyEnded", () => null, AbortSignal.timeout(8 * SECOND))
      .catch(() => "the agent cannot be reached to say why");
  }

  /** Nothing waits for the pod to go: the agent removes it with the runner in any case. */
  release(): void {
    this.#up?.dispatcher?.close();
    this.#agent.tellEventually("release", null);
  }

  #newDispatcher(): Dispatcher {
    return new Dispatcher(this.#workspace.control(`steps-${++this.#dispatchers}`));
  }

  async bringUp(request: WorkflowRequest, call: Call): Promise<RunningPod> {
    this.#request = request;
    const startedAt = performance.now();
    for (let attempt = 0; ; attempt++) {
      const dispatcher = request.job && this.#newDispatcher();
      const [entryPoint, ...args] = dispatcher?.command ?? [];
      const result = await this.#tryPod(
        { ...request, job: request.job && { ...request.job, entryPoint, args } },
        dispatcher,
        call,
      );
      if (typeof result !== "string") {
        this.#up = result;
        return result;
      }
      if (performance.now() - startedAt > REMAKE_FOR) throw new Refusal(`the job's pod keeps being lost: ${result}`);
      call.say(remaking(result));
      dispatcher?.close();
      await pause(Math.min(attempt, 10) * SECOND, call.cancelled);
    }
  }

  /** Returns why, if the pod was lost. */
  async #tryPod(
    request: WorkflowRequest,
    dispatcher: Dispatcher | undefined,
    call: Call,
  ): Promise<RunningPod | string> {
    const prepared = await ask(this.#agent, "prepare", () => request, call);
    const finished = childController(call.cancelled);
    try {
      const ready = ask(this.#agent, "awaitWorkflow", () => request, { ...call, cancelled: finished.signal });
      // The dispatcher announces itself up to a second before the pod's status does, and only services need that status.
      const waits: Promise<Readiness | undefined>[] = [ready];
      if (dispatcher && request.services.length === 0) {
        waits.push(dispatcher.announced.then((alive) => (alive ? undefined : ready)));
      }
      const readiness = await Promise.race(waits);
      if (readiness?.lost !== undefined) return readiness.lost;
      const announced =
        dispatcher && (await Promise.race([dispatcher.announced, pause(ANNOUNCE_WITHIN, finished.signal)]));
      if (dispatcher && !announced) {
        throw new Refusal(
          "the job container runs but does not answer through the workspace; both pods must share the node's kernel, which a sandboxed runtime class prevents",
        );
      }
      return { prepared, dispatcher, musl: announced?.musl ?? false, ip: readiness?.ip };
    } finally {
      finished.abort();
    }
  }
}
