import type { Stage } from "../../shared/protocol/messages.ts";
import { EXIT } from "../../shared/protocol/supervision.ts";

/** The supervisor's exit code, and its termination message. */
export interface Ending {
  code: number;
  message: string;
}

/** Anchored, since the runner's diagnostics share the stream and quote the job. */
const MARKER =
  /^\d{4}-\d\d-\d\d \d\d:\d\d:\d\dZ: (?:(Listening for Jobs)|(Running job: )|Job .* completed with result: )/;
/** `run.sh` and `run.cmd` exit 0 whatever became of the listener, but say so. */
const HIDDEN_EXIT =
  /^"?(?:Runner listener exit with (terminated error|Session Conflict)|Exiting with unknown error code: (-?\d+))/;
const CHATTER = /^\s*$|^"?(Exiting|Runner listener exit|Restarting runner)|^\[[A-Z]+ .* INFO /;

/** Follows what the runner prints, to know its stage and how it really ended. */
export class RunnerOutput {
  #stage: Stage = "registered";
  #hiddenExit: string | undefined;
  #lastWords = "";

  /** Returns the stage if the line begins a new one. */
  read(line: string): Stage | undefined {
    const [marker, hidden] = [MARKER.exec(line), HIDDEN_EXIT.exec(line)];
    if (hidden) this.#hiddenExit = hidden[2] ?? (hidden[1] === "terminated error" ? "1" : "5");
    if (!marker && !CHATTER.test(line)) this.#lastWords = line.trim().slice(0, 300);
    if (!marker || (marker[1] && this.#stage !== "registered")) return undefined;
    this.#stage = marker[1] ? "idle" : marker[2] ? "busy" : "done";
    return this.#stage;
  }

  ending(exit: number | string): Ending {
    if (this.#stage === "done") return { code: EXIT.done, message: "" };
    if (exit === EXIT.outdated) return { code: EXIT.outdated, message: "GitHub refuses this version of the runner" };
    const code = exit === 0 ? (this.#hiddenExit ?? 0) : exit;
    if (code === 0 && this.#stage === "idle") return { code: EXIT.done, message: "" };
    const killed = code === "137" || code === "SIGKILL" ? ", as when it is out of memory; see runner.resources" : "";
    if (this.#stage === "busy")
      return { code: EXIT.crashed, message: `the runner exited with ${code} in the middle of its job${killed}` };
    return {
      code: EXIT.crashed,
      message: `the runner exited with ${code} before any job${killed}${this.#lastWords && `: ${this.#lastWords}`}`,
    };
  }
}
