// Starts and stops the processes of steps and hooks as the real runner does.
import { spawn, spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { Socket } from "node:net";
import { constants, tmpdir } from "node:os";
import { join } from "node:path";
import type { Readable } from "node:stream";

/** After SIGINT, until SIGTERM; and after that, until SIGKILL. */
const TERM_AFTER_MS = 7500;
const KILL_AFTER_MS = 2500;
/** How long output is still read after the exit, when a child keeps the pipes open. */
const LINGER_MS = 5000;
const PIPES_AT_ONCE = 32;

/** Reads one stream to its end. Reading slowly holds the process back. */
export type OutputReader = (stream: AsyncIterable<Buffer>) => Promise<void>;

export interface Launch {
  file: string;
  args: string[];
  cwd: string;
  env: NodeJS.ProcessEnv;
  stdin?: string;
  /** Called for stdout and for stderr. */
  read: OutputReader;
  /** Signals the process alone, not its children. */
  signal?: AbortSignal;
}

export class Cancellation extends Error {
  constructor() {
    super("The operation was canceled.");
  }
}

/** As .NET and shells give it: 128 and the signal's number for a process that was killed. */
export const exitCodeOf = (code: number | null, signal: NodeJS.Signals | null): number =>
  code ?? 128 + constants.signals[signal!];

const sparePipes: { read: number; write: number }[] = [];

/**
 * Node would give a child sockets, on which `> /dev/stderr` fails; the real runner gives it pipes.
 * They are made in batches to keep mkfifo out of most steps. Without mkfifo, sockets have to do.
 */
function takePipe() {
  if (sparePipes.length > 0) return sparePipes.pop();
  const directory = fs.mkdtempSync(join(tmpdir(), "runner-pipes-"));
  const names = Array.from({ length: PIPES_AT_ONCE }, (_, index) => join(directory, String(index)));
  if (spawnSync("mkfifo", names).status === 0) {
    for (const name of names) {
      const read = fs.openSync(name, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
      sparePipes.push({ read, write: fs.openSync(name, fs.constants.O_WRONLY) });
    }
  }
  fs.rmSync(directory, { recursive: true });
  return sparePipes.pop();
}

/** Ends, without an error, when the stream is destroyed. */
async function* chunks(stream: Readable): AsyncIterable<Buffer> {
  try {
    yield* stream;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ERR_STREAM_PREMATURE_CLOSE") throw error;
  }
}

/** Gives the exit code. Rejects if the process cannot be started, and with a `Cancellation` if it was signalled. */
export async function runProcess({ file, args, cwd, env, stdin, read, signal }: Launch): Promise<number> {
  const pipes = [takePipe(), takePipe()];
  const ours = pipes.map((pipe) => pipe && new Socket({ fd: pipe.read, readable: true, writable: false }));
  const timers: NodeJS.Timeout[] = [];
  let stop = () => {};
  try {
    const stdio = pipes.map((pipe) => pipe?.write ?? ("pipe" as const));
    let child: ReturnType<typeof spawn>;
    try {
      child = spawn(file, args, { cwd, env, stdio: [stdin === undefined ? "ignore" : "pipe", ...stdio] });
    } finally {
      for (const pipe of pipes) if (pipe) fs.closeSync(pipe.write);
    }
    const exited = new Promise<number>((resolve, reject) => {
      child.on("exit", (code, signal) => resolve(exitCodeOf(code, signal)));
      child.on("error", (cause) => reject(new Error(`Could not start '${file}' in '${cwd}': ${cause.message}`)));
    });
    // A process may exit without reading its input.
    child.stdin?.on("error", () => {}).end(stdin);
    setOomScore(child.pid, env.PIPELINE_JOB_OOMSCOREADJ ?? "500");

    stop = () => {
      child.kill("SIGINT");
      timers.push(setTimeout(() => child.kill("SIGTERM"), TERM_AFTER_MS));
      timers.push(setTimeout(() => child.kill("SIGKILL"), TERM_AFTER_MS + KILL_AFTER_MS));
    };
    if (signal?.aborted) stop();
    else signal?.addEventListener("abort", stop);

    const streams = [ours[0] ?? child.stdout!, ours[1] ?? child.stderr!];
    const reading = Promise.all(streams.map((stream) => read(chunks(stream))));
    const exitCode = await exited;
    for (const stream of streams) timers.push(setTimeout(() => stream.destroy(), LINGER_MS));
    await reading;
    if (signal?.aborted) throw new Cancellation();
    return exitCode;
  } finally {
    signal?.removeEventListener("abort", stop);
    for (const timer of timers) clearTimeout(timer);
    for (const stream of ours) stream?.destroy();
  }
}

function setOomScore(pid: number | undefined, score: string): void {
  try {
    fs.writeFileSync(`/proc/${pid}/oom_score_adj`, score);
  } catch {
    // The process has gone, or the kernel forbids it. The real runner carries on too.
  }
}

/** Kills what a job left running: the processes that inherited its own, random, RUNNER_TRACKING_ID. */
export function killLeftovers(trackingId: string): void {
  const pids = fs.existsSync("/proc") ? fs.readdirSync("/proc").filter((name) => /^\d+$/.test(name)) : [];
  for (const pid of pids) {
    try {
      const environment = fs.readFileSync(`/proc/${pid}/environ`, "latin1").split("\0");
      if (environment.includes(`RUNNER_TRACKING_ID=${trackingId}`)) process.kill(Number(pid), "SIGKILL");
    } catch {
      // Gone already, or another user's.
    }
  }
}

/** The first executable of that name on `path`. */
export function which(name: string, path = ""): string | undefined {
  const candidates = name.includes("/") ? [name] : path.split(":").map((directory) => join(directory, name));
  return candidates.find((candidate) => {
    try {
      fs.accessSync(candidate, fs.constants.X_OK);
      return fs.statSync(candidate).isFile();
    } catch {
      return false;
    }
  });
}

/** Splits a command line by .NET's rules: only double quotes group, and a backslash matters only before one. */
export function splitCommandLine(line: string): string[] {
  const args: string[] = [];
  let current: string | undefined;
  let quoted = false;
  for (const [token, slashes] of line.matchAll(/(\\*)"|\\+|[^]/g)) {
    if (slashes !== undefined) {
      current = (current ?? "") + "\\".repeat(slashes.length >> 1) + (slashes.length % 2 ? '"' : "");
      if (slashes.length % 2 === 0) quoted = !quoted;
    } else if (quoted || !/[ \t]/.test(token)) current = (current ?? "") + token;
    else if (current !== undefined) {
      args.push(current);
      current = undefined;
    }
  }
  return current === undefined ? args : [...args, current];
}
