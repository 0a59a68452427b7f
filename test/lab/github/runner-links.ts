// GitHub's end of the runners' WebSockets.
import type { Server } from "node:http";
import { type WebSocket, WebSocketServer } from "ws";
import { decodeOutput, type GitHubMessage, LINK_PATH, type RunnerMessage } from "../runner/protocol.ts";
import type { Job } from "./job.ts";
import type { Jobs } from "./jobs.ts";
import { Step } from "./log.ts";
import type { Runners } from "./runners.ts";
import type { Runner, State } from "./state.ts";

function append(job: Job, step: number | undefined, bytes: Buffer, isOutput: boolean): void {
  if (step !== undefined) job.steps[step]?.append(bytes, isOutput);
  job.append(bytes);
}

/** Returns a function that drops every link. */
export function serveRunnerLinks(server: Server, state: State, runners: Runners, jobs: Jobs): () => void {
  const sockets = new WebSocketServer({ server, path: LINK_PATH });
  const silent = new WeakSet<WebSocket>();

  function record(runner: Runner, job: Job, message: RunnerMessage): void {
    if (message.type === "accept") jobs.start(job);
    else if (message.type === "complete") runners.complete(runner, message.result);
    else if (message.type === "note") append(job, message.step, Buffer.from(message.text), false);
    else if (message.type === "services") job.services = message.services;
    else if (message.type === "stepStarted") job.steps[message.step] = new Step(message.name, message.id);
    else if (message.type === "stepEnded") Object.assign(job.steps[message.step] ?? {}, message.report);
  }

  function serve(socket: WebSocket, runner: Runner, version: string): void {
    let open = true;
    const leave = (saidGoodbye: boolean) => {
      if (!open) return;
      open = false;
      state.links.delete(runner.id);
      socket.close();
      runners.disconnected(runner, saidGoodbye);
    };
    const send = (message: GitHubMessage) => {
      socket.send(JSON.stringify(message));
      if (message.type === "end") leave(false);
    };
    socket.on("close", () => leave(false));
    socket.on("pong", () => silent.delete(socket));
    socket.on("message", (data: Buffer, isBinary) => {
      silent.delete(socket);
      if (!open) return;
      if (isBinary) {
        const { step, bytes } = decodeOutput(data);
        if (runner.job) append(runner.job, step, bytes, true);
        return;
      }
      const message: RunnerMessage = JSON.parse(data.toString());
      if (message.type === "bye") leave(true);
      else if (runner.job) record(runner, runner.job, message);
    });
    state.links.set(runner.id, send);
    send({ type: "welcome" });
    runners.connected(runner, version);
  }

  // The HTTP server's errors are repeated here; whoever listens on that server handles them.
  sockets.on("error", () => {});
  sockets.on("connection", (socket, { headers }) => {
    socket.on("error", () => socket.terminate());
    const found = runners.authenticate(String(headers["x-runner-secret"]));
    if (!("reason" in found)) return serve(socket, found, String(headers["x-runner-version"]));
    socket.send(JSON.stringify({ type: "end", ending: found } satisfies GitHubMessage));
    socket.close();
  });

  // A runner whose node is cut off never closes its socket.
  const heartbeat = setInterval(() => {
    for (const socket of sockets.clients) {
      if (silent.has(socket)) socket.terminate();
      else socket.ping();
      silent.add(socket);
    }
  }, state.settings.heartbeatMs).unref();

  return () => {
    clearInterval(heartbeat);
    for (const socket of sockets.clients) socket.terminate();
    sockets.close();
  };
}
