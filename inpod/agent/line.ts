import { messageOf } from "../../shared/runtime/errors.ts";
import type { Dialer } from "../../shared/link/dialer.ts";
import { persist } from "../../shared/runtime/retry.ts";
import { childController } from "../../shared/runtime/abort.ts";
import { DAY, pause, SECOND } from "../../shared/runtime/time.ts";
import type { PodApi, SupervisorApi } from "../../shared/protocol/pod-messages.ts";

export type Told<M extends keyof SupervisorApi> = Parameters<SupervisorApi[M]>[0];

/** Calls to this node's agent that outlast restarts of the agent. */
export interface AgentLine {
  /** Asks until there is an answer or a `Refusal`. `params` is evaluated for each attempt. */
  ask<M extends keyof PodApi>(
    method: M,
    params: () => Parameters<PodApi[M]>[0],
    signal: AbortSignal,
    onWait?: (why: string) => void,
  ): Promise<ReturnType<PodApi[M]>>;
  /** Like `ask`, in the background. */
  tellEventually<M extends keyof PodApi>(method: M, params: Parameters<PodApi[M]>[0]): void;
  onProgress?: (line: string) => void;
  onOutput?: (output: Told<"output">) => Promise<void>;
}

/** A wait is reported only after this long, so that the restart of an agent adds no line to the job's log. */
const QUIET_FOR = 5 * SECOND;

export function agentLine(dialer: Dialer<PodApi>, unreachable: () => string, lifetime: AbortSignal): AgentLine {
  return {
    tellEventually(method, params) {
      this.ask(method, () => params, lifetime).catch(() => {});
    },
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
        const finished = childController(signal);
        const link = await Promise.race([dialer.connected(finished.signal), pause(QUIET_FOR, finished.signal)]).finally(
          () => finished.abort(),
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
