import type { Stage } from "../../shared/protocol/messages.ts";
import { EXIT } from "../../shared/protocol/supervision.ts";

/** The supervisor's exit code, and its termination message. */
export interface Ending {
  code: number;
  message: string;
}

/** The listener's three announcements. They are anchored, since its diagnostics can share the stream and quote the job. */
const ANNOUNCEMENTS: [Stage, RegExp][] = [
  ["idle", /^\d{4}-\d\d-\d\d \d\d:\d\d:\d\dZ: Listening for Jobs/],
  ["busy", /^\d{4}-\d\d-\d\d \d\d:\d\d:\d\dZ: Running job: /],
  ["done", /^\d{4}-\d\d-\d\d \d\d:\d\d:\d\dZ: Job .* completed with result: /],
];

/** `run.sh` and `run.cmd` exit with 0 whatever became of the listener. These lines of theirs give its exit code. */
const LISTENER_EXIT =
  /^"?(?:Runner listener exit with (?<words>terminated error|retryable error|Session Conflict)|Exiting with unknown error code: (?<code>-?\d+))/;
const RETRYABLE = "2";
const EXIT_CODES: Record<string, string> = {
  "terminated error": "1",
  "retryable error": RETRYABLE,
  "Session Conflict": "5",
};

/** Lines that do not say why a runner failed. */
const NO_CAUSE = [
  /^\s*$/,
  // The start scripts, and bash's report of a signal that ended the listener.
  /^"?(Exiting|Runner listener exit|Restarting runner)|: line \d+: +\d+ [A-Z]/,
  // Diagnostics. The listener prints the cause without this prefix too.
  /^\[(RUNNER|WORKER) /,
  // A stack trace of .NET.
  /^\s+at |^\s*--- End of /,
];

const SIGKILL_EXITS = ["137", "SIGKILL"];

function describeExit(who: string, code: number | string, when: string): string {
  const hint = SIGKILL_EXITS.includes(String(code)) ? ", as when it is out of memory; see runner.resources" : "";
  return `${who} exited with ${code} ${when}${hint}`;
}

/** Follows what the runner prints, to know its stage and how it really ended. */
export class RunnerOutput {
  readonly #findWorkerCrash: () => number | undefined;
  #stage: Stage = "registered";
  #listenerExit: string | undefined;
  #workerCrash: number | undefined;
  #lastWords = "";

  /** `findWorkerCrash` gives the worker's exit code if it crashed. The listener announces such a job like any other. */
  constructor(findWorkerCrash: () => number | undefined) {
    this.#findWorkerCrash = findWorkerCrash;
  }

  /** `run.sh` is about to start another listener, but the job was lost with the last one, and no second job will come. */
  get restartsInVain(): boolean {
    return this.#listenerExit === RETRYABLE && (this.#stage === "busy" || this.#stage === "done");
  }

  /** Returns the stage if the line begins a new one. */
  read(line: string): Stage | undefined {
    const [stage] = ANNOUNCEMENTS.find(([, pattern]) => pattern.test(line)) ?? [];
    if (stage) return this.#enter(stage);
    const exit = LISTENER_EXIT.exec(line)?.groups;
    if (exit) this.#listenerExit = exit.code ?? EXIT_CODES[exit.words ?? ""];
    if (!NO_CAUSE.some((pattern) => pattern.test(line))) this.#lastWords = line.trim().slice(0, 300);
    return undefined;
  }

  /** `exit` is the exit code of the runner's command, or the signal that ended it. */
  ending(exit: number | string): Ending {
    const crashed = (message: string) => ({ code: EXIT.crashed, message });
    const midJob = "in the middle of its job";
    if (this.#workerCrash !== undefined) return crashed(describeExit("the runner's worker", this.#workerCrash, midJob));
    if (this.#stage === "done") return { code: EXIT.done, message: "" };
    if (exit === EXIT.outdated) return { code: EXIT.outdated, message: "GitHub refuses this version of the runner" };
    const code = exit === 0 || this.restartsInVain ? (this.#listenerExit ?? 0) : exit;
    if (this.#stage === "busy") return crashed(describeExit("the runner", code, midJob));
    if (code === 0 && this.#stage === "idle") return { code: EXIT.done, message: "" };
    return crashed(describeExit("the runner", code, "before any job") + (this.#lastWords && `: ${this.#lastWords}`));
  }

  #enter(stage: Stage): Stage | undefined {
    // A listener that was started again has recovered, and the last one's exit no longer counts.
    if (stage === "idle" && !this.restartsInVain) this.#listenerExit = undefined;
    if (stage === "idle" && this.#stage !== "registered") return undefined;
    if (stage === "done") this.#workerCrash = this.#findWorkerCrash();
    if (this.#workerCrash !== undefined) return undefined;
    this.#stage = stage;
    return stage;
  }
}
