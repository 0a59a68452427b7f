// Registrations: how they are made, go online and offline, and end.
import { randomUUID } from "node:crypto";
import type { Ending, Result } from "../runner/protocol.ts";
import type { Waits } from "./clock.ts";
import { serviceError } from "./http.ts";
import type { Jobs } from "./jobs.ts";
import type { Messages } from "./messages.ts";
import type { Runner, ScaleSet, State } from "./state.ts";

const nameKey = (scope: string, name: string) => `${scope} ${name}`.toLowerCase();
const isOlder = (a: string, b: string) => a.localeCompare(b, "en", { numeric: true }) < 0;

export class Runners {
  readonly #state: State;
  readonly #jobs: Jobs;
  readonly #messages: Messages;
  readonly #byName = new Map<string, Runner>();
  readonly #bySecret = new Map<string, Runner>();
  /** When each scope's recent registrations were made, oldest first. */
  readonly #recent = new Map<string, number[]>();
  readonly #offline: Waits<Runner>;
  readonly #idle: Waits<Runner>;
  readonly #vanished: Waits<Runner>;
  readonly #leases: Waits<Runner>;

  constructor(state: State, jobs: Jobs, messages: Messages) {
    this.#state = state;
    this.#jobs = jobs;
    this.#messages = messages;
    const { clock, settings } = state;
    const expire = (runner: Runner) => {
      if (!runner.job) this.remove(runner, "expiry");
    };
    this.#offline = clock.waits(() => settings.offlineRunnerMs, expire);
    this.#idle = clock.waits(() => settings.idleRunnerMs, expire);
    this.#vanished = clock.waits(
      () => settings.vanishedIdleMs,
      (runner) => this.#goOffline(runner),
    );
    this.#leases = clock.waits(
      () => settings.leaseMs,
      (runner) => this.remove(runner, "lease ended"),
    );
  }

  find(scope: string, name: string): Runner | undefined {
    return this.#byName.get(nameKey(scope, name));
  }

  register(set: ScaleSet, name: string): { runner: Runner; secret: string } {
    const { runners, registrations, clock } = this.#state;
    if (this.find(set.scope, name)) {
      throw serviceError(409, "AgentExistsException", `A runner named ${name} already exists.`);
    }
    this.#countRegistration(set.scope);
    const id = registrations.length + 1;
    const { scope } = set;
    const runner: Runner = { id, name, scope, scaleSetId: set.id, state: "offline", createdAt: clock.now(), uses: 0 };
    const secret = randomUUID();
    registrations.push(runner);
    runners.set(id, runner);
    set.runners.add(runner);
    this.#byName.set(nameKey(scope, name), runner);
    this.#bySecret.set(secret, runner);
    this.#offline.start(runner);
    this.#messages.recount(set);
    return { runner, secret };
  }

  /** Records a use of a JIT config, and returns its runner or the reason to refuse it. */
  authenticate(secret: string): Runner | Ending {
    const { settings, clock, links } = this.#state;
    const runner = this.#bySecret.get(secret);
    if (!runner) return { reason: "invalid_client" };
    runner.uses++;
    if (runner.state === "removed") return { reason: "invalid_client" };
    if (links.has(runner.id) || runner.job || (runner.uses > 1 && !settings.reusableJit)) return { reason: "conflict" };
    if (clock.now() - runner.createdAt >= settings.jitValidMs) return { reason: "invalid_client" };
    return runner;
  }

  /** The runner's link must be in `State.links`. */
  connected(runner: Runner, version: string): void {
    runner.connectedAt = this.#state.clock.now();
    runner.version = version;
    if (isOlder(version, this.#state.settings.minRunnerVersion)) return this.end(runner, { reason: "deprecated" });
    const set = this.#state.scaleSets.get(runner.scaleSetId)!;
    runner.state = "idle";
    set.idle.add(runner);
    this.#offline.stop(runner);
    this.#vanished.stop(runner);
    this.#idle.start(runner);
    this.#jobs.pair(set);
  }

  disconnected(runner: Runner, saidGoodbye: boolean): void {
    if (runner.state === "removed") return;
    this.#offline.start(runner);
    if (runner.job?.state === "running") {
      if (saidGoodbye) this.complete(runner, "failed");
      else this.#leases.start(runner);
    } else if (saidGoodbye || this.#state.settings.vanishedIdleMs === 0) this.#goOffline(runner);
    else this.#vanished.start(runner);
  }

  complete(runner: Runner, result: Result): void {
    if (runner.job) this.#jobs.finish(runner.job, result);
    this.remove(runner, "job completed", { reason: "completed" });
  }

  /** Removes even a busy runner, whose job then fails. */
  remove(runner: Runner, by: Runner["removedBy"], ending: Ending = { reason: "removed" }): void {
    if (runner.state === "removed") return;
    this.end(runner, ending);
    const { job } = runner;
    if (job?.state === "sent") this.#jobs.withdraw(job);
    if (job?.state === "running") {
      job.lost = by === "lease ended";
      const cause = job.lost ? "lost communication with the server" : "was removed";
      job.append(Buffer.from(`##[error]The self-hosted runner ${runner.name} ${cause}.\n`));
      this.#jobs.finish(job, job.cancelRequested ? "canceled" : "failed");
    }
    runner.state = "removed";
    runner.removedAt = this.#state.clock.now();
    runner.removedBy = by;
    this.#state.runners.delete(runner.id);
    this.#byName.delete(nameKey(runner.scope, runner.name));
    for (const waits of [this.#offline, this.#idle, this.#vanished, this.#leases]) waits.stop(runner);
    const set = this.#state.scaleSets.get(runner.scaleSetId);
    if (!set) return;
    set.runners.delete(runner);
    set.idle.delete(runner);
    this.#messages.recount(set);
  }

  /** Ends the runner's link, if it has one. */
  end(runner: Runner, ending: Ending): void {
    this.#state.links.get(runner.id)?.({ type: "end", ending });
  }

  #goOffline(runner: Runner): void {
    const set = this.#state.scaleSets.get(runner.scaleSetId);
    this.#idle.stop(runner);
    if (!set?.idle.delete(runner)) return;
    runner.state = "offline";
    this.#messages.recount(set);
  }

  #countRegistration(scope: string): void {
    const { registrationLimit, registrationWindowMs, registrationLimitStatus } = this.#state.settings;
    const now = this.#state.clock.now();
    const times = this.#recent.get(scope) ?? [];
    this.#recent.set(scope, times);
    while (times.length > 0 && times[0]! <= now - registrationWindowMs) times.shift();
    if (times.length >= registrationLimit) {
      const headers = { "retry-after": String(Math.ceil(((times[0] ?? now) + registrationWindowMs - now) / 1000)) };
      const message = "The rate limit for runner registrations has been exceeded.";
      throw serviceError(registrationLimitStatus, "RateLimitExceededException", message, headers);
    }
    times.push(now);
  }
}
