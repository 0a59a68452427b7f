import { Refusal } from "../../shared/runtime/errors.ts";
import { LINK_LIMITS } from "../../shared/link/link.ts";
import type { PodApi } from "../../shared/protocol/pod-messages.ts";
import type { Call } from "../runner/hook-protocol.ts";
import type { AgentLine } from "../agent/line.ts";

/** Asks the agent on behalf of a hook call: waits show in the job's log, and a cancellation ends them. */
export function ask<M extends keyof PodApi>(
  agent: AgentLine,
  method: M,
  params: () => Parameters<PodApi[M]>[0],
  call: Call,
): Promise<ReturnType<PodApi[M]>> {
  if (Buffer.byteLength(JSON.stringify(params())) > LINK_LIMITS.messageBytes / 2) {
    throw new Refusal("the variables and arguments of a service or container step can take 1 MiB together");
  }
  agent.onProgress = (line) => call.say(line);
  return agent.ask(method, params, call.cancelled, (why) => call.say(`waiting: ${why}`));
}
