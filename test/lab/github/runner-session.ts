// A runner's session at the broker: the messages that wait for it, and whether it is still there.
import type { ServerResponse } from "node:http";
import type { Socket } from "node:net";
import type { Job } from "./job.ts";
import type { Settings } from "./settings.ts";

export type Notice =
  /** With no job, the runner learns at its acknowledgement that the job is gone, and exits. */
  | { kind: "job"; job?: Job }
  | { kind: "cancel"; job: Job }
  /** A message that no runner can read. */
  | { kind: "garbage" };

/**
 * A runner renews its lease once a minute in real time, which is too slow for a clock that tests advance. So a runner
 * counts as present for as long as it polls: until the connection of its last poll closes, or no new poll comes.
 */
export class RunnerSession {
  readonly #settings: Settings;
  readonly #onVanish: () => void;
  readonly #notices: Notice[] = [];
  #socket: Socket | undefined;
  #silence: NodeJS.Timeout | undefined;
  #wake: (() => void) | undefined;
  /** The runner was told to exit, and gets no job. */
  dismissed = false;

  constructor(settings: Settings, onVanish: () => void) {
    this.#settings = settings;
    this.#onVanish = onVanish;
  }

  get present(): boolean {
    return this.#socket !== undefined;
  }

  send(notice: Notice): void {
    this.#notices.push(notice);
    this.wake();
  }

  dismiss(): void {
    this.dismissed = true;
    this.send({ kind: "job" });
  }

  /** Ends the poll that is being held. */
  wake(): void {
    this.#wake?.();
  }

  heardOn(socket: Socket): void {
    this.forget();
    if (socket.destroyed) return this.#vanish();
    this.#socket = socket.once("close", this.#vanish);
    const { runnerPollHoldMs, runnerPollGapMs } = this.#settings;
    this.#silence = setTimeout(this.#vanish, runnerPollHoldMs + runnerPollGapMs).unref();
  }

  /** Stops watching for the runner's end. */
  forget(): void {
    clearTimeout(this.#silence);
    this.#socket?.off("close", this.#vanish);
    this.#socket = this.#silence = undefined;
  }

  /** Holds a poll until there is a notice for it, or the hold ends. */
  async next(response: ServerResponse, isBusy: boolean): Promise<Notice | undefined> {
    this.wake();
    if (response.destroyed) return undefined;
    const waiting = this.#take(isBusy);
    if (waiting) return waiting;
    const { promise: woken, resolve: wake } = Promise.withResolvers<void>();
    this.#wake = wake;
    const hold = setTimeout(() => wake(), this.#settings.runnerPollHoldMs).unref();
    response.once("close", wake);
    await woken;
    clearTimeout(hold);
    return response.destroyed ? undefined : this.#take(isBusy);
  }

  /**
   * The real runner drops its poll when it turns busy, and an answer on its way is lost. So a cancellation is sent
   * only to a poll of a runner that is busy already.
   */
  #take(isBusy: boolean): Notice | undefined {
    const index = this.#notices.findIndex(({ kind }) => isBusy || kind !== "cancel");
    return index < 0 ? undefined : this.#notices.splice(index, 1)[0];
  }

  readonly #vanish = (): void => {
    this.forget();
    this.#onVanish();
  };
}
