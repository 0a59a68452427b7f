// The listener's side of a job: it starts the worker process, passes on cancellations, and reports the worker's end.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { type Diagnostics, printsDiagnostics } from "./diagnostics.ts";
import type { Link } from "./link.ts";
import { exitCodeOf } from "./process.ts";
import type { Result } from "./protocol.ts";
import type { Terminal } from "./terminal.ts";
import { type Assignment, type Order, resultWord, WORKER_EXIT } from "./worker-channel.ts";

const SOURCE = "JobDispatcher";
const MINUTE = 60_000;

/** The real runner kills its worker 15 s before GitHub's cancel timeout, which counts as at least a minute. */
const windDownMs = (timeoutMs: number) => Math.max(timeoutMs, MINUTE) - 15_000;

export class Dispatcher {
  readonly #assignment: Assignment;
  readonly #diagnostics: Diagnostics;
  readonly #worker;
  /** What the worker printed besides its diagnostics. */
  readonly #output: string[] = [];
  #isStopping = false;

  constructor(assignment: Assignment, diagnostics: Diagnostics) {
    this.#assignment = assignment;
    this.#diagnostics = diagnostics;
    const bin = join(assignment.root, "bin");
    this.#worker = spawn(join(bin, "Runner.Worker"), ["spawnclient"], {
      cwd: bin,
      stdio: ["ignore", "pipe", "pipe", "ipc"],
    });
    createInterface({ input: this.#worker.stderr! }).on("line", (line) => this.#output.push(line));
    createInterface({ input: this.#worker.stdout! }).on("line", (line) => printsDiagnostics() && console.log(line));
    diagnostics.info(SOURCE, `Send job request message to worker for job ${assignment.job.jobId}.`);
    this.#order(assignment);
  }

  stop(order: "cancel" | "shutdown", timeoutMs = 0): void {
    this.#isStopping = true;
    this.#diagnostics.info(SOURCE, `Send job cancellation message to worker for job ${this.#assignment.job.jobId}.`);
    this.#order(order);
    setTimeout(() => this.#worker.kill("SIGKILL"), windDownMs(timeoutMs)).unref();
  }

  /** A stopped job reads as cancelled, whatever its worker told GitHub. One whose worker died reads as failed. */
  async finish(link: Link, terminal: Terminal): Promise<Result> {
    const { job } = this.#assignment;
    const [code, signal] = await once(this.#worker, "close");
    const result = this.#isStopping ? "canceled" : await this.#resultOf(exitCodeOf(code, signal), link);
    this.#diagnostics.info(SOURCE, `finish job request for job ${job.jobId} with result: ${resultWord(result)}`);
    terminal.announce(`Job ${job.jobDisplayName} completed with result: ${resultWord(result)}`);
    return result;
  }

  async #resultOf(exitCode: number, link: Link): Promise<Result> {
    const { job } = this.#assignment;
    this.#diagnostics.info(SOURCE, `Worker finished for job ${job.jobId}. Code: ${exitCode}`);
    const reported = Object.entries(WORKER_EXIT).find(([, code]) => code === exitCode);
    if (reported) return reported[0] as Result;
    this.#diagnostics.info(
      SOURCE,
      `Return code ${exitCode} indicate worker encounter an unhandled exception or app crash, attach worker stdout/stderr to JobRequest result.`,
    );
    const annotations = this.#output.length > 0 ? [{ level: "failure", message: this.#output.join("\n") }] : [];
    await link
      .complete(job, { conclusion: "failed", annotations })
      .catch((error) => this.#diagnostics.error(SOURCE, error));
    return "failed";
  }

  /** An order to a worker that has died is dropped. */
  #order(order: Order): void {
    this.#worker.send(order, () => {});
  }
}
