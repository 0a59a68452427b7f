import { randomUUID } from "node:crypto";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { childController, onAbort } from "../../shared/runtime/abort.ts";
import { pause, SECOND } from "../../shared/runtime/time.ts";
import type { Call } from "../runner/hook-protocol.ts";
import { CANCEL_LANE, DISPATCHER, STEP_LANES } from "./dispatcher-script.ts";
import { Lane, makeFifos } from "./fifo.ts";
import { relayOutput } from "./output.ts";
import { type Step, stepScript } from "./step-script.ts";
import type { SharedFolder } from "./workspace.ts";

/** Each signal, and how long the step gets to act on it. The runner kills the hook 10 s after it cancels. */
const ESCALATION = [
  ["INT", 5 * SECOND],
  ["TERM", 2 * SECOND],
  ["KILL", 2 * SECOND],
] as const;

export interface StepEnd {
  code: number;
  outOfMemory: boolean;
}

/** The supervisor's side of the dispatcher in one job container. Steps pass through the workspace and nothing else. */
export class Dispatcher {
  /** What the job container runs. */
  readonly command: string[];
  /** Resolves once the container is up, with whether its C library is musl; with `undefined` if it is closed first. */
  readonly announced: Promise<{ musl: boolean } | undefined>;
  readonly #directory: string;
  readonly #seenAs: string;
  readonly #lanes: Lane[];
  readonly #canceller: Lane;
  readonly #free: Lane[];
  readonly #queue: (() => void)[] = [];
  /** Names the pairs of output FIFOs that no process holds open, and that a step may therefore use. */
  readonly #channels = ["first"];
  /** How many processes the kernel had killed for memory when the last step ended. */
  #kills = 0;

  /** `directory` is new, and the job container sees it as `seenAs`. */
  constructor({ directory, seenAs }: SharedFolder) {
    mkdirSync(directory, { recursive: true });
    writeFileSync(join(directory, "dispatcher.sh"), DISPATCHER);
    const lanes = [...STEP_LANES, CANCEL_LANE].flatMap((name) => [`${name}.order`, `${name}.reply`]);
    makeFifos(directory, [...lanes, "first.out", "first.err"]);
    this.#directory = directory;
    this.#seenAs = seenAs;
    this.command = ["sh", `${seenAs}/dispatcher.sh`, seenAs];
    this.#canceller = new Lane(directory, CANCEL_LANE);
    this.#free = STEP_LANES.map((name) => new Lane(directory, name));
    this.#lanes = [...this.#free, this.#canceller];
    this.announced = this.#canceller.greeting.then((libc) => (libc ? { musl: libc === "musl" } : undefined));
  }

  get dead(): boolean {
    return this.#canceller.dead;
  }

  close(): void {
    for (const lane of this.#lanes) lane.close();
  }

  /** Resolves with `undefined` if the container ends first. */
  async run(step: Omit<Step, "marker">, call: Call): Promise<StepEnd | undefined> {
    const marker = randomUUID();
    const { script, preload } = stepScript({ ...step, marker }, `${this.#seenAs}/${marker}.cjs`);
    const files = Object.entries({ sh: script, cjs: preload }).flatMap(([type, text]) =>
      text ? [{ path: join(this.#directory, `${marker}.${type}`), text }] : [],
    );
    const channel = this.#channels.pop() ?? marker;
    if (channel === marker) makeFifos(this.#directory, [`${marker}.out`, `${marker}.err`]);
    while (this.#free.length === 0) await new Promise<void>((resolve) => this.#queue.push(resolve));
    const lane = this.#free.shift() as Lane;
    try {
      call.cancelled.throwIfAborted();
      for (const { path, text } of files) writeFileSync(path, text);
      const relays = [
        relayOutput(join(this.#directory, `${channel}.out`), 1, call),
        relayOutput(join(this.#directory, `${channel}.err`), 2, call),
      ];
      void Promise.all(relays.map(({ closed }) => closed)).then(() => this.#channels.push(channel));
      const reply = await this.#awaitOrCancel(lane.order(`${marker} ${channel}`), marker, call.cancelled);
      await Promise.all(relays.map((relay) => relay.finish()));
      const [, code, kills] = /^(\d+) (\d+)$/.exec(reply ?? "") ?? [];
      if (!code) return undefined;
      const outOfMemory = Number(kills) > this.#kills;
      this.#kills = Number(kills);
      return { code: Math.min(255, Number(code)), outOfMemory };
    } finally {
      for (const { path } of files) rmSync(path, { force: true });
      this.#free.push(lane);
      this.#queue.shift()?.();
    }
  }

  /** On cancellation, ends the step's whole process tree, also what outlives its first process. */
  async #awaitOrCancel(
    reply: Promise<string | undefined>,
    marker: string,
    cancelled: AbortSignal,
  ): Promise<string | undefined> {
    await Promise.race([reply, new Promise((resolve) => onAbort(cancelled, () => resolve(undefined)))]);
    if (!cancelled.aborted) return reply;
    const finished = childController();
    for (const [signal, patience] of ESCALATION) {
      await this.#canceller.order(`${marker} ${signal}`);
      await Promise.race([reply, pause(patience, finished.signal)]);
    }
    finished.abort();
    return reply;
  }
}
