import PQueue from "p-queue";
import { messageOf, Refusal } from "../../shared/errors.ts";
import type { Registration } from "../../shared/messages.ts";
import { MINUTE } from "../../shared/time.ts";
import type { Connections } from "../github/connections.ts";
import { isAnswer } from "../github/errors.ts";
import { registerRunner, removeRunner } from "../github/runners.ts";
import type { Route } from "../github/transport.ts";
import type { Ledger } from "../ledger.ts";
import type { Pools } from "../pools/registry.ts";
import type { Term } from "../term.ts";
import { type Berth, hasTakenJob, phaseOf } from "./berth.ts";
import type { Book } from "./book.ts";

const GITHUB_LIMIT = 1500;
const WINDOW = 5 * MINUTE;
const CONCURRENCY = 200;

function proxyEnv({ httpProxy, httpsProxy, noProxy }: Route): Record<string, string> {
  if (!httpProxy && !httpsProxy) return {};
  const direct = [noProxy, "localhost", "127.0.0.1"].filter(Boolean).join(",");
  return Object.fromEntries(
    Object.entries({ http_proxy: httpProxy, https_proxy: httpsProxy, no_proxy: direct }).filter(([, value]) => value),
  );
}

/** Makes and removes registrations. A berth gets one, when its supervisor asks, and never once it has had a job. */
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
  readonly #answers = new WeakMap<Berth, { nonce: string; answer: Promise<Registration> }>();

  constructor(term: Term, book: Book, pools: Pools, ledger: Ledger, connections: Connections) {
    this.#term = term;
    this.#book = book;
    this.#pools = pools;
    this.#ledger = ledger;
    this.#connections = connections;
  }

  register(node: string, request: { berth: string; nonce: string }): Promise<Registration> {
    const berth = this.#book.berths.get(request.berth);
    if (!berth) throw new Error("the coordinator has not seen this berth yet");
    if (berth.node !== node) throw new Refusal("that berth is on another node");
    const earlier = this.#answers.get(berth);
    if (earlier?.nonce === request.nonce && phaseOf(berth) === "starting") return earlier.answer;
    if (earlier || berth.registeredAt !== undefined || hasTakenJob(berth))
      throw new Refusal("this berth has had its registration");
    const answer = this.#queue.add(() => this.#mint(berth));
    this.#answers.set(berth, { nonce: request.nonce, answer });
    answer.catch(() => this.#answers.delete(berth));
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

  #spend(url: string, limit: number): void {
    const now = this.#term.clock();
    const times = this.#recent.get(url) ?? [];
    this.#recent.set(url, times);
    while ((times[0] ?? now) <= now - WINDOW) times.shift();
    if (times.length >= limit) {
      throw new Error(
        `GitHub allows ${limit} registrations in 5 minutes; its support can raise that, then raise github.registrationsPer5Minutes`,
      );
    }
    times.push(now);
  }

  async #mint(berth: Berth): Promise<Registration> {
    const { problems, clock } = this.#term;
    const [pool, set] = [this.#pools.active.get(berth.set), this.#ledger.sets[berth.set]?.id];
    if (phaseOf(berth) !== "starting") throw new Refusal("this berth is no longer needed");
    if (!pool || set === undefined) throw new Error("the pool has no scale set yet");
    const subject = { topic: "Registration", pool: berth.pool, set: berth.set } as const;
    try {
      const github = await pool.github();
      this.#spend(github.address.url, pool.config.github.registrationsPer5Minutes ?? GITHUB_LIMIT);
      berth.registration = "maybe";
      const { id, jitConfig } = await registerRunner(github, { set, name: berth.id }).catch((error: unknown) => {
        // What GitHub turned down was not registered, and must not use up our own allowance.
        this.#recent.get(github.address.url)?.pop();
        throw error;
      });
      berth.runnerId = id;
      berth.registeredAt = clock();
      problems.clear(subject);
      return { jitConfig, env: proxyEnv(github.route) };
    } catch (error) {
      if (isAnswer(error, 404)) pool.listener.nudge(true);
      if (!this.#term.signal.aborted) problems.raise(subject, `runners wait to be registered: ${messageOf(error)}`);
      // Whatever the cause, the supervisor should ask again.
      throw new Error(messageOf(error));
    }
  }
}
