import PQueue from "p-queue";
import type { Pool } from "../../../shared/config/schema.ts";
import type { Connections } from "../../../shared/github/connections.ts";
import { isAnswer } from "../../../shared/github/errors.ts";
import { registerRunner, removeRunner } from "../../../shared/github/runners.ts";
import type { Route } from "../../../shared/github/transport.ts";
import type { Registration } from "../../../shared/protocol/messages.ts";
import { messageOf, Refusal } from "../../../shared/runtime/errors.ts";
import { type Clock, SECOND } from "../../../shared/runtime/time.ts";
import { type Berth, jobOf } from "../../model/berth.ts";
import type { BerthStore } from "../../state/berths.ts";
import type { Ledger } from "../../state/ledger.ts";
import type { PoolStore } from "../../state/pools.ts";
import { type ProblemSink, poolSubject } from "../../state/problems.ts";
import { Allowance } from "./allowance.ts";

interface Parts {
  clock: Clock;
  signal: AbortSignal;
  connections: Pick<Connections, "to">;
  berths: Pick<BerthStore, "get" | "apply">;
  pools: Pick<PoolStore, "get" | "apply">;
  ledger: Pick<Ledger, "scaleSets">;
  problems: ProblemSink;
  intake: { reopen(poolKey: string): void };
}

/** A registration that GitHub has been asked for. `nonce` is unset if no supervisor has asked for it yet. */
interface Attempt {
  nonce: string | undefined;
  registration: Promise<Registration>;
}

/** A pod whose supervisor asks within this time did not have to pull its image. */
const QUICK_START = 15 * SECOND;
const CONCURRENCY = 200;

function proxyEnv({ httpProxy, httpsProxy, noProxy }: Route): Record<string, string> {
  if (!httpProxy && !httpsProxy) return {};
  const direct = [noProxy, "localhost", "127.0.0.1"].filter(Boolean).join(",");
  const variables = Object.entries({ http_proxy: httpProxy, https_proxy: httpsProxy, no_proxy: direct });
  return Object.fromEntries(variables.filter(([, value]) => value));
}

/**
 * Registers and removes runners at GitHub. A supervisor gets one JIT config, which is fresh. A job could use a second
 * one to take other jobs, so a berth never gets another.
 */
export class Registrar {
  readonly #parts: Parts;
  readonly #allowance: Allowance;
  readonly #queue = new PQueue({ concurrency: CONCURRENCY });
  /** By berth id. Kept until the supervisor has its config, so that a retry through a new agent gets the same one. */
  readonly #attempts = new Map<string, Attempt>();

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#allowance = new Allowance(parts.clock);
  }

  /** Answers a supervisor, whose request the agent of `node` has relayed. After a `Refusal` it does not ask again. */
  async register(node: string, request: { berth: string; nonce: string }): Promise<Registration> {
    const { clock, berths, pools } = this.#parts;
    const berth = berths.get(request.berth);
    if (!berth) throw new Error("the coordinator has not seen this berth yet");
    if (berth.node !== node) throw new Refusal("that berth is on another node");
    const earlier = this.#attempts.get(berth.id);
    if (earlier?.nonce === request.nonce && berth.phase === "starting") return earlier.registration;
    if (earlier?.nonce !== undefined || berth.registeredAt !== undefined || jobOf(berth)) {
      throw new Refusal("this berth has had its registration");
    }
    if (berth.phase !== "starting") throw new Refusal("this berth is no longer needed");

    const quick = clock() - berth.createdAt < QUICK_START;
    pools.apply(berth.poolKey, { type: "start-timed", node, quick });
    const registration = earlier ? this.#reuseOrReplace(berth, earlier, quick) : this.#create(berth);
    this.#remember(berth.id, { nonce: request.nonce, registration });
    await registration;
    berths.apply(berth.id, { type: "registration-delivered" });
    return registration;
  }

  /**
   * Registers a runner before its supervisor asks, so that GitHub's delay overlaps the pod's start. That is done once
   * the pod is bound, and only on a node where the pool's last pod started quickly.
   */
  anticipate(berth: Berth): void {
    const { pools, ledger } = this.#parts;
    if (berth.registration.state !== "none" || !berth.runnerPod.view?.bound || this.#attempts.has(berth.id)) return;
    const pool = pools.get(berth.poolKey);
    if (!pool?.starts.quickNodes.has(berth.node) || ledger.scaleSets.get(pool.key)?.id === undefined) return;
    if (!this.#allowance.isHalfLeft(pool.config)) return;
    this.#remember(berth.id, { nonce: undefined, registration: this.#create(berth) });
  }

  /** Drops from memory each JIT config whose supervisor has confirmed it, or whose berth is gone. */
  dropDeliveredSecrets(): void {
    for (const id of this.#attempts.keys()) {
      const berth = this.#parts.berths.get(id);
      const isConfirmed = berth?.stage !== undefined && berth.stage !== "unregistered";
      if (!berth || isConfirmed) this.#attempts.delete(id);
    }
  }

  /** Removes the berth's runner, if it may have one. GitHub refuses while the runner has a job. */
  async unregister(id: string): Promise<"removed" | "busy"> {
    const { berths, ledger, connections } = this.#parts;
    // A registration that is under way would otherwise be made after its removal.
    await this.#attempts.get(id)?.registration.catch(() => {});
    const berth = berths.get(id);
    const record = berth && ledger.scaleSets.get(berth.poolKey);
    let answer: "removed" | "busy" = "removed";
    if (berth?.registration.state === "possible" && record?.id !== undefined) {
      const runner = { scaleSetId: record.id, name: id, id: berth.registration.runnerId };
      answer = await removeRunner(await connections.to(record), runner);
    }
    berths.apply(id, { type: answer === "removed" ? "registration-removed" : "removal-refused" });
    return answer;
  }

  /** An anticipated registration is used if it was made and is still fresh. Otherwise a new one takes its name. */
  async #reuseOrReplace(berth: Berth, anticipated: Attempt, isFresh: boolean): Promise<Registration> {
    const registration = await anticipated.registration.catch(() => undefined);
    return registration && isFresh ? registration : this.#create(berth);
  }

  /** An attempt that fails is forgotten, so that the next request makes a new one. */
  #remember(id: string, attempt: Attempt): void {
    this.#attempts.set(id, attempt);
    attempt.registration.catch(() => {
      if (this.#attempts.get(id) === attempt) this.#attempts.delete(id);
    });
  }

  /** Never throws a `Refusal`: whatever the cause of a failure, the supervisor should ask again. */
  async #create({ id, poolKey }: Berth): Promise<Registration> {
    const { signal, pools, ledger, problems, intake } = this.#parts;
    const pool = pools.get(poolKey);
    const scaleSetId = ledger.scaleSets.get(poolKey)?.id;
    if (!pool || scaleSetId === undefined) throw new Error("the pool has no scale set yet");
    const subject = poolSubject("Registration", pool);
    try {
      const registration = await this.#askGitHub(pool.config, scaleSetId, id);
      problems.clear(subject);
      return registration;
    } catch (error) {
      // The scale set has been deleted at GitHub. The pool's listener creates it again.
      if (isAnswer(error, 404)) intake.reopen(poolKey);
      if (!signal.aborted) problems.raise(subject, `runners wait to be registered: ${messageOf(error)}`);
      throw new Error(messageOf(error));
    }
  }

  async #askGitHub(pool: Pool, scaleSetId: number, id: string): Promise<Registration> {
    const { berths, connections } = this.#parts;
    this.#allowance.take(pool);
    berths.apply(id, { type: "registration-requested" });
    try {
      return await this.#queue.add(async () => {
        const github = await connections.to(pool);
        const runner = await registerRunner(github, { scaleSetId, name: id });
        berths.apply(id, { type: "registration-made", runnerId: runner.id });
        return { jitConfig: runner.jitConfig, env: proxyEnv(github.route) };
      });
    } catch (error) {
      this.#allowance.giveBack(pool);
      throw error;
    }
  }
}
