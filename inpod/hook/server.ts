import { writeFileSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { messageOf, Refusal } from "../../shared/runtime/errors.ts";
import { childController } from "../../shared/runtime/abort.ts";
import { Job } from "../steps/job.ts";
import type { AgentLine } from "../agent/line.ts";
import { FRAME, frameReader, header } from "./frames.ts";
import type { Call, HookRequest } from "../runner/hook-protocol.ts";

/** Linux gives a process 2 MiB for its arguments and variables together. */
const LARGEST_REQUEST = 8 * 1024 * 1024;
const CANCELLED = 130;

/** A workflow command takes one line, so the rest of the text cannot be read as further commands. */
const annotation = (text: string) =>
  `::error::${text.replaceAll("%", "%25").replaceAll("\r", "%0D").replaceAll("\n", "%0A")}`;

async function perform(job: Job, request: HookRequest, call: Call): Promise<number> {
  switch (request.command) {
    case "prepare_job":
      writeFileSync(request.responseFile, JSON.stringify(await job.prepare(request.args, call)));
      return 0;
    case "run_script_step":
      return job.runScript(request.args, call);
    case "run_container_step":
      return job.runContainer(request.args, call);
    case "cleanup_job":
      job.cleanUp();
      return 0;
    default:
      throw new Refusal("the runner sent a hook command that this version does not know; upgrade Berth");
  }
}

function answer(socket: Socket, job: Job): void {
  const scope = childController();
  let drained: Promise<void> | undefined;
  const send = (kind: number, data: Buffer) => {
    if (!socket.writable) return undefined;
    socket.cork();
    socket.write(header(kind, data.length));
    const flowing = socket.write(data);
    socket.uncork();
    if (flowing) return undefined;
    drained ??= new Promise((resolve) => {
      const done = () => {
        socket.off("drain", done).off("close", done);
        drained = undefined;
        resolve();
      };
      socket.on("drain", done).on("close", done);
    });
    return drained;
  };
  const print = (line: string) => void send(FRAME.stdout, Buffer.from(`${line}\n`));
  const call: Call = {
    cancelled: scope.signal,
    write: send,
    say: (line) => print(`Berth: ${line.replaceAll(/[\r\n]+/g, " ")}`),
  };

  async function respond(body: Buffer | undefined): Promise<void> {
    let code: number;
    try {
      if (!body) throw new Refusal(`the step's description is larger than ${LARGEST_REQUEST} bytes`);
      code = await perform(job, JSON.parse(new TextDecoder().decode(body)), call);
    } catch (error) {
      code = scope.signal.aborted ? CANCELLED : 1;
      // The parser's own message would quote the request, which holds secrets.
      if (code === 1)
        print(annotation(`Berth: ${error instanceof SyntaxError ? "the hook's input is not JSON" : messageOf(error)}`));
    }
    void send(FRAME.exit, Buffer.of(code));
    socket.end();
  }

  const pieces: Buffer[] = [];
  let size = 0;
  const read = frameReader((kind, piece, last) => {
    if (kind === FRAME.cancel) return scope.abort();
    size += piece.length;
    if (size <= LARGEST_REQUEST) pieces.push(piece);
    if (last) void respond(size <= LARGEST_REQUEST ? Buffer.concat(pieces) : undefined);
  });
  // A hook that is killed cancels its step too.
  socket
    .on("data", read)
    .on("error", () => {})
    .on("close", () => scope.abort());
}

/** Serves the container hook's calls for the one job of this runner. */
export function serveHook(path: string, home: string, agent: AgentLine): void {
  const job = new Job(home, agent);
  createServer((socket) => answer(socket, job)).listen(path);
}
