import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { childController } from "../../shared/runtime/abort.ts";
import { messageOf, Refusal } from "../../shared/runtime/errors.ts";
import { lineBatches } from "../../shared/runtime/lines.ts";
import type { Call, HookRequest } from "../runner/hook-protocol.ts";
import { makeFifos, onShortLines, readFifo, readFifoUntil, writeFifo } from "../steps/fifo.ts";
import { CallLog } from "./call-log.ts";
import { CALLS, CANCEL, HOOK_SCRIPT } from "./script.ts";

/** Linux gives a process 2 MiB for its arguments and variables together. */
const LONGEST_REQUEST = 8 * 1024 * 1024;
const CANCELLED = 130;

export interface HookHandler {
  /** Resolves with the hook's exit code. */
  perform(request: HookRequest, call: Call): Promise<number>;
  /** Why the runner has just signalled a hook. */
  whyCancelled(): string;
}

function parseRequest(line: string): HookRequest {
  if (line.length > LONGEST_REQUEST) throw new Refusal("the step's description is larger than 8 MiB");
  try {
    return JSON.parse(line);
  } catch {
    // The parser's own message would quote the request, which holds secrets.
    throw new Refusal("the hook's input is not JSON");
  }
}

/** Answers one hook, whose FIFOs are `path` with an extension. */
async function answer(path: string, handler: HookHandler): Promise<void> {
  const input = readFifo(`${path}.in`);
  const stdout = writeFifo(`${path}.out`);
  const stderr = writeFifo(`${path}.err`);
  const exitCode = writeFifo(`${path}.code`);
  const outputs = [stdout, stderr, exitCode];
  const log = new CallLog(stdout, stderr);
  const cancellation = childController();
  let cancelledBecause: string | undefined;

  async function respond(line: string): Promise<void> {
    const call: Call = {
      cancelled: cancellation.signal,
      write: (stream, data) => log.write(stream, data),
      say: (text) => log.say(text),
    };
    let code: number;
    try {
      code = await handler.perform(parseRequest(line), call);
    } catch (error) {
      code = cancellation.signal.aborted ? CANCELLED : 1;
      if (!cancellation.signal.aborted) log.error(messageOf(error));
    }
    // The runner shows only "contact your self hosted runner administrator" for a hook that it has signalled.
    if (cancelledBecause) log.error(cancelledBecause);
    if (exitCode.writable) exitCode.write(`${code}\n`);
    for (const output of outputs) output.destroySoon();
  }

  try {
    let requested = false;
    for await (const lines of lineBatches(input, LONGEST_REQUEST)) {
      for (const line of lines) {
        if (!requested) void respond(line);
        requested = true;
        if (line !== CANCEL) continue;
        cancelledBecause ??= handler.whyCancelled();
        cancellation.abort();
      }
    }
  } finally {
    // The hook has exited. If it was killed, that ends its step too.
    cancellation.abort();
    for (const output of outputs) output.destroy();
    for (const extension of ["in", "out", "err", "code"]) rmSync(`${path}.${extension}`, { force: true });
  }
}

/** Writes the container hook into the new folder `directory`, and answers its calls. Returns the hook's path. */
export function serveHook(directory: string, handler: HookHandler, signal: AbortSignal): string {
  const script = join(directory, "hook.sh");
  mkdirSync(directory, { recursive: true });
  writeFileSync(script, HOOK_SCRIPT);
  makeFifos(directory, [CALLS]);
  const calls = readFifoUntil(join(directory, CALLS), signal);
  onShortLines(calls, (name) => {
    answer(join(directory, name), handler).catch((error: unknown) => {
      console.error(`berth: a call of the container hook was not answered: ${messageOf(error)}`);
    });
  });
  calls.on("error", () => {});
  return script;
}
