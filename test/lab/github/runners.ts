// Registrations: how they are made, go online and offline, and end.
import { randomUUID } from "node:crypto";
import type { Socket } from "node:net";
import type { Result } from "../runner/protocol.ts";
import type { Waits } from "./clock.ts";
import { claimsOf, serviceError, unauthorized } from "./http.ts";
import type { Jobs } from "./jobs.ts";
import type { Messages } from "./messages.ts";
import { RunnerSession } from "./runner-session.ts";
import type { Runner, ScaleSet, State } from "./state.ts";

const nameKey = (scope: string, name: string) => `${scope} ${name}`.toLowerCase();

export class Runners {
  readonly #state: State;
  readonly #jobs: Jobs;
  readonly #messages: Messages;
  readonly #byName = new Map<string, Runner>();
  readonly #byClientId = new Map<string, Runner>();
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

  register(set: ScaleSet, name: string): { runner: Runner; clientId: string } {
    const { runners, registrations, clock } = this.#state;
    if (this.find(set.scope, name)) {
      throw serviceError(409, "AgentExistsException", `A runner named ${name} already exists.`);
    }
    this.#countRegistration(set.scope);
    const id = registrations.length + 1;
    const { scope } = set;
    const runner: Runner = { id, name, scope, scaleSetId: set.id, state: "offline", createdAt: clock.now(), uses: 0 };
    const clientId = randomUUID();
    registrations.push(runner);
    runners.set(id, runner);
    set.runners.add(runner);
    this.#byName.set(nameKey(scope, name), runner);
    this.#byClientId.set(clientId, runner);
    this.#offline.start(runner);
    this.#messages.recount(set);
    return { runner, clientId };
  }

  /** Whether a JIT config still earns a token. A refusal counts as a use, unless it goes to a runner at work. */
  mayAuthenticate(clientId = ""): boolean {
    const { settings, clock } = this.#state;
    const runner = this.#byClientId.get(clientId);
    if (!runner) return false;
    const isExpired = runner.uses === 0 && clock.now() - runner.createdAt >= settings.jitValidMs;
    if (runner.state !== "removed" && !isExpired) return true;
    if (!runner.session?.present) runner.uses++;
    return false;
  }

  /** The runner that got this token, even if it was removed since. Answers 401 if there is none. */
  withToken(token: string): Runner {
    return this.#byClientId.get(claimsOf(token).sub ?? "") ?? unauthorized();
  }

  /** Records a use of a JIT config. False means a conflict. */
  openSession(runner: Runner, socket: Socket): boolean {
    const { settings, clock } = this.#state;
    runner.uses++;
    if (runner.session?.present || runner.job || (runner.uses > 1 && !settings.reusableJit)) return false;
    runner.connectedAt = clock.now();
    runner.session = new RunnerSession(settings, () => this.#disconnected(runner, false));
    runner.session.heardOn(socket);
    return true;
  }

  closeSession(runner: Runner): void {
    runner.session?.forget();
    runner.session?.wake();
    runner.session = undefined;
    this.#disconnected(runner, true);
  }

  /** A runner that polls is online, also if it had seemed to vanish. */
  polled(runner: Runner): void {
    if (runner.state === "removed" || runner.session?.dismissed) return;
    for (const waits of [this.#offline, this.#vanished, this.#leases]) waits.stop(runner);
    if (runner.state !== "offline") return;
    const set = this.#state.scaleSets.get(runner.scaleSetId)!;
    runner.state = "idle";
    set.idle.add(runner);
    this.#idle.start(runner);
    this.#jobs.pair(set);
  }

  /** The lease runs only while the runner holds no poll. */
  renew(runner: Runner): void {
    if (!runner.session?.present) this.#leases.start(runner);
  }

  /** The runner exits 0 without a job. */
  dismiss(runner: Runner): void {
    runner.session?.dismiss();
    this.#goOffline(runner);
  }

  complete(runner: Runner, result: Result): void {
    if (runner.job) this.#jobs.finish(runner.job, result);
    this.remove(runner, "job completed");
  }

  /** Removes even a busy runner, whose job then fails. */
  remove(runner: Runner, by: Runner["removedBy"]): void {
    if (runner.state === "removed") return;
    if (by !== "job completed") runner.session?.wake();
    const { job } = runner;
    if (job?.state === "sent") this.#jobs.withdraw(job);
    if (job?.state === "running") {
      job.lost = by === "lease ended";
      const cause = job.lost ? "lost communication with the server" : "was removed";
      job.annotate({ level: "failure", message: `The self-hosted runner ${runner.name} ${cause}.` });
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

  #disconnected(runner: Runner, saidGoodbye: boolean): void {
    if (runner.state === "removed") return;
    this.#offline.start(runner);
    if (runner.job?.state === "running") this.#leases.start(runner);
    else if (saidGoodbye || this.#state.settings.vanishedIdleMs === 0) this.#goOffline(runner);
    else this.#vanished.start(runner);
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
