import { randomUUID } from "node:crypto";
import { messageOf, Refusal } from "../../shared/runtime/errors.ts";
import { type Destination, Dialer } from "../../shared/link/dialer.ts";
import type { Registration, Stage } from "../../shared/protocol/messages.ts";
import { childController } from "../../shared/runtime/abort.ts";
import { EXIT } from "../../shared/protocol/supervision.ts";
import { DAY, MINUTE, SECOND } from "../../shared/runtime/time.ts";
import type { PodApi, SupervisorApi } from "../../shared/protocol/pod-messages.ts";
import { type AgentLine, agentLine, type Told } from "../agent/line.ts";
import type { Ending } from "../runner/output.ts";
import type { Runner } from "../runner/process.ts";

export interface SupervisorOptions {
  agent: Destination;
  graceSeconds: number;
  startRunner(registration: Registration, onStage: (stage: Stage) => void): Runner;
  say(line: string): void;
}

export interface Supervisor {
  agent: AgentLine;
  /** What SIGTERM does. */
  terminate(): void;
  /** Why the supervisor has stopped its runner, if it has. */
  stoppedBecause(): string | undefined;
  ended: Promise<Ending>;
}

/**
 * How long before a deadline the runner is stopped. It needs up to half a minute to end its step and tell GitHub, but a
 * spot node's notice can be shorter than that.
 */
const margin = (leftMs: number) => (leftMs > MINUTE ? 30 * SECOND : 15 * SECOND);

/**
 * Gets a registration from the agent, runs one runner with it, and reports the runner's stage.
 *
 * SIGTERM is not passed on, since the runner would fail its job. The runner is stopped only shortly before a deadline:
 * the end of the pod's grace period, or one that the agent gives. An idle runner gets its deadline once the coordinator
 * has removed it at GitHub and deleted its pod.
 */
export function supervise(options: SupervisorOptions, signal: AbortSignal): Supervisor {
  const registering = childController(signal);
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
  const agent = agentLine(dialer, () => unreachable, signal);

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
    stoppedBecause: () => stoppedBecause,
    terminate() {
      const reason = "its pod is being deleted";
      if (runner) setDeadline("grace", { inMs: options.graceSeconds * SECOND, reason });
      else stop(reason);
    },
  };
}
