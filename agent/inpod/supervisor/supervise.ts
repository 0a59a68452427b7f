import { randomUUID } from "node:crypto";
import { messageOf, Refusal } from "../../../shared/errors.ts";
import { type Destination, Dialer } from "../../../shared/link/dialer.ts";
import type { Registration, Stage } from "../../../shared/messages.ts";
import { persist } from "../../../shared/retry.ts";
import { childScope } from "../../../shared/scope.ts";
import { EXIT } from "../../../shared/supervision.ts";
import { DAY, MINUTE, pause, SECOND } from "../../../shared/time.ts";
import type { PodApi, SupervisorApi } from "../../pod-messages.ts";

export interface Ending {
  code: number;
  message: string;
}

export interface Runner {
  /** Ends it properly: a running job fails at GitHub at once. */
  stop(): void;
  ended: Promise<Ending>;
}

type Told<M extends keyof SupervisorApi> = Parameters<SupervisorApi[M]>[0];

/** The agent, through restarts of it. */
export interface AgentLine {
  /** Asks until there is an answer or a `Refusal`. `params` is evaluated for each attempt. */
  ask<M extends keyof PodApi>(
    method: M,
    params: () => Parameters<PodApi[M]>[0],
    signal: AbortSignal,
    onWait?: (why: string) => void,
  ): Promise<ReturnType<PodApi[M]>>;
  onProgress?: (line: string) => void;
  onOutput?: (output: Told<"output">) => Promise<void>;
}

export interface SupervisorOptions {
  agent: Destination;
  graceSeconds: number;
  startRunner(registration: Registration, onStage: (stage: Stage) => void): Runner;
  say(line: string): void;
}

/** A stopped runner needs up to half a minute to end its step and tell GitHub; a short notice must do with less. */
const margin = (leftMs: number) => (leftMs > MINUTE ? 30 * SECOND : 15 * SECOND);
/** A change of agent takes less, and is not worth a line. */
const QUIET_FOR = 5 * SECOND;

function agentLine(dialer: Dialer<PodApi>, unreachable: () => string): AgentLine {
  return {
    ask(method, params, signal, onWait) {
      const startedAt = performance.now();
      let said = "";
      const onError = (error: Error) => {
        const why = messageOf(error);
        if (why === said || performance.now() - startedAt < QUIET_FOR) return;
        said = why;
        onWait?.(why);
      };
      const attempt = async () => {
        const scope = childScope(signal);
        const link = await Promise.race([dialer.connected(scope.signal), pause(QUIET_FOR, scope.signal)]).finally(() =>
          scope.abort(),
        );
        if (!link) throw new Error(`this node's agent cannot be reached: ${unreachable()}`);
        return link.call(method, params(), 7 * DAY);
      };
      const aborted = new Promise<never>((_, reject) =>
        signal.addEventListener("abort", () => reject(signal.reason), { once: true }),
      );
      return Promise.race([persist(attempt, { signal, onError, maxDelay: 3 * SECOND }), aborted]);
    },
  };
}

/**
 * Registers late, runs one runner, and reports its stage. `terminate` is SIGTERM: it drains, because the runner itself
 * would fail its job. An idle runner is stopped only after GitHub has let it go, which the agent tells as a deadline.
 */
export function supervise(
  options: SupervisorOptions,
  signal: AbortSignal,
): { agent: AgentLine; terminate(): void; ended: Promise<Ending> } {
  const registering = childScope(signal);
  const timers = new Map<string, { at: number; timer: NodeJS.Timeout }>();
  let stage: Stage = "unregistered";
  let runner: Runner | undefined;
  let stoppedBecause: string | undefined;
  let unreachable = "it does not answer";

  function setStage(next: Stage): void {
    if (stage !== "stopped") stage = next === "busy" && stoppedBecause ? "stopped" : next;
    dialer.link?.tell("state", { stage });
  }

  function stop(reason: string): void {
    if (stoppedBecause) return;
    stoppedBecause = reason;
    registering.abort();
    if (stage === "busy") setStage("stopped");
    if (runner) options.say(`stopping the runner, as ${reason}`);
    runner?.stop();
  }

  function setDeadline(source: string, deadline: Told<"deadline">): void {
    const earlier = timers.get(source);
    const delay = deadline ? Math.min(Math.max(0, deadline.inMs - margin(deadline.inMs)), 20 * DAY) : 0;
    if (deadline && earlier && earlier.at <= performance.now() + delay) return;
    clearTimeout(earlier?.timer);
    timers.delete(source);
    if (deadline)
      timers.set(source, {
        at: performance.now() + delay,
        timer: setTimeout(() => stop(deadline.reason), delay).unref(),
      });
  }

  const dialer: Dialer<PodApi> = new Dialer<PodApi>(
    options.agent,
    {
      onLink(link) {
        link.serve<SupervisorApi>(
          {
            deadline: (deadline) => setDeadline("agent", deadline as Told<"deadline">),
            progress: (line) => agent.onProgress?.(line as string),
            output: (output) => agent.onOutput?.(output as Told<"output">),
          },
          { limited: false },
        );
        link.tell("state", { stage });
      },
      onError(error) {
        unreachable = messageOf(error);
      },
    },
    signal,
  );
  const agent = agentLine(dialer, () => unreachable);

  async function run(): Promise<Ending> {
    const nonce = randomUUID();
    let registration: Registration;
    try {
      registration = await agent.ask(
        "register",
        () => ({ nonce }),
        registering.signal,
        (why) => options.say(`waiting to register: ${why}`),
      );
    } catch (error) {
      return {
        code: EXIT.done,
        message: `not registered, as ${error instanceof Refusal ? error.message : stoppedBecause}`,
      };
    }
    setStage("registered");
    runner = options.startRunner(registration, setStage);
    const ending = await runner.ended;
    if (stage === "stopped") return { code: EXIT.stoppedBusy, message: `the job was stopped, as ${stoppedBecause}` };
    return stoppedBecause ? { code: EXIT.done, message: "" } : ending;
  }

  return {
    agent,
    ended: run(),
    terminate() {
      const reason = "its pod is being deleted";
      if (runner) setDeadline("grace", { inMs: options.graceSeconds * SECOND, reason });
      else stop(reason);
    },
  };
}
