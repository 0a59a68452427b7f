import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Readable, Writable } from "node:stream";
import { messageOf } from "../../shared/runtime/errors.ts";
import { lineBatches } from "../../shared/runtime/lines.ts";
import type { Stage } from "../../shared/protocol/messages.ts";
import { EXIT } from "../../shared/protocol/supervision.ts";
import { pause, SECOND } from "../../shared/runtime/time.ts";
import { readDiagnostics, workerCrashIn } from "./diagnostics.ts";
import { type Ending, RunnerOutput } from "./output.ts";

export interface Runner {
  /** Ends it properly: a running job fails at GitHub at once. */
  stop(): void;
  ended: Promise<Ending>;
}

const LONGEST_LINE = 64 * 1024;

export interface RunnerCommand {
  command: string[];
  env: NodeJS.ProcessEnv;
  /** The runner's own folder. */
  home: string;
}

/** Starts the runner's command, and passes its output through to the container's log. */
export function startRunnerProcess({ command, env, home }: RunnerCommand, onStage: (stage: Stage) => void): Runner {
  const [file = "", ...args] = command;
  const posix = process.platform !== "win32";
  // In a process group of its own, a signal reaches `run.sh` even behind a wrapper that does not pass it on.
  const child = spawn(file, args, { env, stdio: ["ignore", "pipe", "pipe"], detached: posix });
  const output = new RunnerOutput(() => workerCrashIn(readDiagnostics(home, "Runner")));

  function stop(): void {
    if (child.pid === undefined || child.exitCode !== null || child.signalCode !== null) return;
    if (posix) {
      process.kill(-child.pid, "SIGINT");
      return;
    }
    spawn("taskkill", ["/pid", String(child.pid), "/t", "/f"], { stdio: "ignore" }).on("error", () => child.kill());
  }

  async function relay(from: Readable, to: Writable): Promise<void> {
    for await (const lines of lineBatches(from, LONGEST_LINE)) {
      for (const line of lines) {
        const stage = output.read(line);
        if (stage) onStage(stage);
      }
      if (output.restartsInVain) stop();
      if (!to.write(`${lines.join("\n")}\n`)) await once(to, "drain");
    }
  }

  async function wait(): Promise<Ending> {
    const relayed = Promise.allSettled([relay(child.stdout, process.stdout), relay(child.stderr, process.stderr)]);
    try {
      const [code, signal] = await once(child, "exit");
      // A daemon that the job left behind may hold the pipes open.
      await Promise.race([relayed, pause(SECOND)]);
      return output.ending(code ?? signal);
    } catch (error) {
      return {
        code: EXIT.crashed,
        message: `the runner's command cannot be started (${messageOf(error)}); check runner.home and the template's command`,
      };
    }
  }

  return { ended: wait(), stop };
}
