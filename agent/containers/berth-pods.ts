import type { V1Pod } from "@kubernetes/client-node";
import { Refusal } from "../../shared/runtime/errors.ts";
import { hasStatus, tolerate } from "../../shared/kube/client.ts";
import { lastEvent } from "../../shared/kube/events.ts";
import { paths } from "../../shared/kube/paths.ts";
import { childController } from "../../shared/runtime/abort.ts";
import { MINUTE, pause, SECOND, within } from "../../shared/runtime/time.ts";
import { CLEAN_UP_GRACE_SECONDS } from "../node/own-pods.ts";
import type { AgentContext } from "../node/context.ts";
import type { Manifests } from "./assemble.ts";

/** Long enough for the pull of a very large image. */
const START_DEADLINE = 45 * MINUTE;
const LOOK_EVERY = 2 * SECOND;
/** Mount failures that will not pass. The kubelet retries them for ever, and reports them in Events only. */
const HOPELESS =
  /(secret|configmap|persistentvolumeclaim)s? "[^"]*" not found|non-existent (config|secret) key|hostPath type check failed/;

/** The workflow and step pods of one berth. Each wait ends when the supervisor's link closes. */
export class BerthPods {
  readonly #context: AgentContext;
  readonly #signal: AbortSignal;
  readonly #say: (line: string) => void;

  constructor(context: AgentContext, signal: AbortSignal, say: (line: string) => void) {
    this.#context = context;
    this.#signal = signal;
    this.#say = say;
  }

  path(name?: string): string {
    return paths.pods(this.#context.release.jobNamespace, name);
  }

  /** Resolves once the pod shows in our watch, so that its absence there means that it has gone. */
  async create({ pod, secrets }: Manifests): Promise<void> {
    const { kube, release, view } = this.#context;
    const name = pod.metadata?.name ?? "";
    if (view.pods.has(name)) return;
    try {
      await Promise.all(
        secrets.map((secret) => kube.create(paths.secrets(release.jobNamespace), secret).catch(tolerate(409))),
      );
      await kube.create(this.path(), pod).catch(tolerate(409));
    } catch (error) {
      // A full quota frees up as other jobs end, so that is no refusal, and the supervisor asks again.
      if (!hasStatus(error, 400, 403, 413, 422) || error.message.includes("exceeded quota")) throw error;
      throw new Refusal(`the cluster refuses the job's pod: ${error.message}`);
    }
    await within(30 * SECOND, this.#signal, (signal) => view.until(() => view.pods.get(name), signal));
  }

  async remove(name: string): Promise<void> {
    const { kube, view } = this.#context;
    if (view.pods.has(name)) await kube.remove(this.path(name), CLEAN_UP_GRACE_SECONDS);
  }

  async removeAndWait(name: string): Promise<void> {
    await this.remove(name);
    await this.until(name, (pod) => (pod ? undefined : true));
  }

  until<T>(name: string, check: (pod: V1Pod | undefined) => T | undefined, signal = this.#signal): Promise<T> {
    const { view } = this.#context;
    return view.until(() => check(view.pods.get(name)), signal);
  }

  /** Like `until`, but gives up with `undefined`. */
  async untilAtMost<T>(
    ms: number,
    name: string,
    check: (pod: V1Pod | undefined) => T | undefined,
  ): Promise<T | undefined> {
    const answer = await within(Math.max(0, ms), this.#signal, (signal) => this.until(name, check, signal)).catch(
      () => undefined,
    );
    this.#signal.throwIfAborted();
    return answer;
  }

  /** Like `until`, for a pod that is starting: it tells the job what the wait is for, and ends one that is in vain. */
  async untilStarted<T>(name: string, check: (pod: V1Pod | undefined) => T | undefined): Promise<T> {
    const finished = childController(this.#signal);
    try {
      return await Promise.race([this.until(name, check, finished.signal), this.#narrate(name, finished.signal)]);
    } finally {
      finished.abort();
    }
  }

  /** The pod's newest Event, if that explains a wait. */
  async hindrance(name: string): Promise<string | undefined> {
    const { kube, release, view } = this.#context;
    const event = await lastEvent(kube, release.jobNamespace, view.pods.get(name)?.metadata?.uid ?? "").catch(
      () => undefined,
    );
    return event?.type === "Warning" || event?.reason === "Pulling" ? event.message : undefined;
  }

  async logTail(name: string, container: string): Promise<string> {
    const query = { container, tailLines: 50, limitBytes: 32 * 1024 };
    const chunks = await within(10 * SECOND, this.#signal, async (signal) =>
      Array.fromAsync(await this.#context.kube.stream(`${this.path(name)}/log`, query, 0, signal)),
    ).catch(() => []);
    return Buffer.concat(chunks).toString().trimEnd();
  }

  /** Passes the pod's Events on to the job's log, and throws when the pod will not start. */
  async #narrate(name: string, signal: AbortSignal): Promise<never> {
    let said: string | undefined;
    let waited = 0;
    for (let step = LOOK_EVERY; waited < START_DEADLINE; step = Math.min(step * 1.5, 30 * SECOND)) {
      waited += step;
      await pause(step, signal);
      signal.throwIfAborted();
      const event = await this.hindrance(name);
      if (event && HOPELESS.test(event))
        throw new Refusal(`the job's pod cannot start: ${event}. Check the pool's workflow.template and workspace.`);
      if (event && event !== said && !signal.aborted) this.#say(event);
      said = event ?? said;
    }
    throw new Refusal(`the job's pod did not start in 45 minutes: ${said ?? "no Event says why"}`);
  }
}
