import PQueue from "p-queue";
import { messageOf, Refusal } from "../../../shared/runtime/errors.ts";
import type { Registration } from "../../../shared/protocol/messages.ts";
import { MINUTE, SECOND } from "../../../shared/runtime/time.ts";
import { addressOf } from "../../../shared/github/address.ts";
import type { Connections } from "../../../shared/github/connections.ts";
import { isAnswer } from "../../../shared/github/errors.ts";
import { registerRunner, removeRunner } from "../../../shared/github/runners.ts";
import type { Route } from "../../../shared/github/transport.ts";
import type { Ledger } from "../../state/ledger.ts";
import type { Pools } from "../../state/pools.ts";
import type { PoolRuntime } from "../intake/intake.ts";
import type { Term } from "../../term.ts";
import { type Berth, hasTakenJob, phaseOf } from "../../model/berth.ts";
import type { Book } from "../../state/berths.ts";

const GITHUB_LIMIT = 1500;
const WINDOW = 5 * MINUTE;
const QUICK_START = 15 * SECOND;
const CONCURRENCY = 200;

function proxyEnv({ httpProxy, httpsProxy, noProxy }: Route): Record<string, string> {
  if (!httpProxy && !httpsProxy) return {};
  const direct = [noProxy, "localhost", "127.0.0.1"].filter(Boolean).join(",");
  return Object.fromEntries(
    Object.entries({ http_proxy: httpProxy, https_proxy: httpsProxy, no_proxy: direct }).filter(([, value]) => value),
  );
}

/** Makes and removes registrations. A supervisor gets one, which is fresh, and none once its berth has had a job. */
export class Registrar {
  readonly #term: Term;
  readonly #book: Book;
  readonly #pools: Pools;
  readonly #ledger: Ledger;
  readonly #connections: Connections;
  readonly #queue = new PQueue({ concurrency: CONCURRENCY });
  /** The times of recent registrations, by GitHub URL. */
  readonly #recent = new Map<string, number[]>();
  /** An answer is kept until the supervisor has it, so that a retry through a restarted agent registers nothing new. */
  readonly #answers = new WeakMap<Berth, { nonce: string | undefined; answer: Promise<Registration> }>();

  constructor(term: Term, book: Book, pools: Pools, ledger: Ledger, connections: Connections) {
    this.#term = term;
    this.#book = book;
    this.#pools = pools;
    this.#ledger = ledger;
    this.#connections = connections;
  }

  async register(node: string, request: { berth: string; nonce: string }): Promise<Registration> {
    const [berth, now] = [this.#book.berths.get(request.berth), this.#term.clock()];
    if (!berth) throw new Error("the coordinator has not seen this berth yet");
    if (berth.node !== node) throw new Refusal("that berth is on another node");
    const earlier = this.#answers.get(berth);
    if (earlier?.nonce === request.nonce && phaseOf(berth) === "starting") return earlier.answer;
    if (earlier?.nonce !== undefined || berth.registeredAt !== undefined || hasTakenJob(berth)) {
      throw new Refusal("this berth has had its registration");
    }
    if (phaseOf(berth) !== "starting") throw new Refusal("this berth is no longer needed");
    const isQuick = now - berth.madeAt < QUICK_START;
    this.#pools.active.get(berth.set)?.quickNodes[isQuick ? "add" : "delete"](node);
    const mint = () => this.#mint(berth);
    const registration = await this.#keep(
      berth,
      request.nonce,
      !earlier ? mint() : isQuick ? earlier.answer.catch(mint) : earlier.answer.then(mint, mint),
    );
    berth.registeredAt = this.#term.clock();
    return registration;
  }

  /**
   * Lets GitHub's answer overlap the pod's start, once the room is held on a node where the pool's last pod started
   * quickly. If this start turns out slow, the registration is replaced when the supervisor asks.
   */
  anticipate(berth: Berth): void {
    const pool = this.#pools.active.get(berth.set);
    if (berth.registration !== "none" || berth.anticipated || this.#answers.has(berth) || !berth.pod?.bound) return;
    if (!pool?.quickNodes.has(berth.node) || this.#allowanceLeft(pool) < this.#limit(pool) / 2) return;
    berth.anticipated = true;
    this.#keep(berth, undefined, this.#mint(berth)).catch(() => {});
  }

  #keep(berth: Berth, nonce: string | undefined, answer: Promise<Registration>): Promise<Registration> {
    this.#answers.set(berth, { nonce, answer });
    answer.catch(() => this.#answers.get(berth)?.answer === answer && this.#answers.delete(berth));
    return answer;
  }

  /** Drops the secret of a berth whose supervisor has confirmed it. */
  forgetAnswer(berth: Berth): void {
    this.#answers.delete(berth);
  }

  async unregister(berth: Berth): Promise<"removed" | "busy"> {
    await this.#answers.get(berth)?.answer.catch(() => {});
    const record = this.#ledger.sets[berth.set];
    if (berth.registration === "maybe" && record?.id !== undefined) {
      const github = await this.#connections.to(record);
      if ((await removeRunner(github, { set: record.id, name: berth.id, id: berth.runnerId })) === "busy")
        return "busy";
    }
    berth.registration = "removed";
    return "removed";
  }

  #limit({ config }: PoolRuntime): number {
    return config.github.registrationsPer5Minutes ?? GITHUB_LIMIT;
  }

  /** The times of the registrations that count against the pool's limit now. */
  #window({ config }: PoolRuntime): number[] {
    const [{ url }, now] = [addressOf(config.github.url), this.#term.clock()];
    const times = this.#recent.get(url) ?? [];
    this.#recent.set(url, times);
    while ((times[0] ?? now) <= now - WINDOW) times.shift();
    return times;
  }

  #allowanceLeft(pool: PoolRuntime): number {
    return this.#limit(pool) - this.#window(pool).length;
  }

  async #mint(berth: Berth): Promise<Registration> {
    const { problems, clock } = this.#term;
    const [pool, set] = [this.#pools.active.get(berth.set), this.#ledger.sets[berth.set]?.id];
    if (!pool || set === undefined) throw new Error("the pool has no scale set yet");
    const subject = { topic: "Registration", pool: berth.pool, set: berth.set } as const;
    try {
      if (this.#allowanceLeft(pool) <= 0) {
        throw new Error(
          `GitHub allows ${this.#limit(pool)} registrations in 5 minutes; its support can raise that, then raise github.registrationsPer5Minutes`,
        );
      }
      this.#window(pool).push(clock());
      berth.registration = "maybe";
      berth.runnerId = undefined;
      const register = async () => {
        const github = await pool.github();
        return { route: github.route, ...(await registerRunner(github, { set, name: berth.id })) };
      };
      const { id, jitConfig, route } = await this.#queue.add(register).catch((error: unknown) => {
        // What GitHub turned down was not registered, and must not use up our own allowance.
        this.#window(pool).pop();
        throw error;
      });
      berth.runnerId = id;
      problems.clear(subject);
      return { jitConfig, env: proxyEnv(route) };
    } catch (error) {
      if (isAnswer(error, 404)) pool.listener.nudge(true);
      if (!this.#term.signal.aborted) problems.raise(subject, `runners wait to be registered: ${messageOf(error)}`);
      // Whatever the cause, the supervisor should ask again.
      throw new Error(messageOf(error));
    }
  }
}
