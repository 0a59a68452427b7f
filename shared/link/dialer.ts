import { EventEmitter, once } from "node:events";
import type { Socket } from "node:net";
import { type ClientOptions, WebSocket } from "ws";
import { persist } from "../runtime/retry.ts";
import { pause, SECOND } from "../runtime/time.ts";
import { type Api, LINK_LIMITS, Link } from "./link.ts";

export interface Destination {
  /** Host and port to connect to. */
  address: string;
  /** The name that the certificate must carry. */
  servername: string;
  /** Called for each attempt, since the CA and the token both rotate. */
  credentials(): { ca: string; token: string };
}

/**
 * Gives a TCP connection up after half a second. A Service goes on routing to a pod for a minute after that pod's node
 * has died, and a new attempt may be routed to a live one.
 */
function limitConnecting(socket: Socket): void {
  const giveUp = () => socket.connecting && socket.destroy(new Error("no answer"));
  // Node runs timers before I/O. After the process has stalled, `setImmediate` lets a finished connect be seen first.
  const timer = setTimeout(() => setImmediate(giveUp), SECOND / 2).unref();
  socket.once("connect", () => clearTimeout(timer));
}

/** Keeps one link open until the signal aborts. It uses no proxy, whatever the environment says. */
export class Dialer<Remote extends Api> {
  link: Link<Remote> | undefined;
  readonly #opened = new EventEmitter().setMaxListeners(0);

  constructor(
    destination: Destination,
    events: { onLink(link: Link<Remote>): void; onError(error: Error): void },
    signal: AbortSignal,
  ) {
    const connect = () =>
      new Promise<Link<Remote>>((resolve, reject) => {
        const { ca, token } = destination.credentials();
        const socket = new WebSocket(`wss://${destination.address}/`, {
          ca,
          servername: destination.servername,
          headers: { authorization: `Bearer ${token}` },
          handshakeTimeout: 5 * SECOND,
          maxPayload: LINK_LIMITS.messageBytes,
          perMessageDeflate: false,
          finishRequest: (request) => request.once("socket", limitConnecting).end(),
        } as ClientOptions);
        socket.on("error", reject).once("open", () => {
          if (signal.aborted) return socket.terminate();
          this.link = new Link(socket, signal);
          events.onLink(this.link);
          this.#opened.emit("link");
          resolve(this.link);
        });
      });
    const stayConnected = async () => {
      while (!signal.aborted) {
        const link = await persist(connect, { signal, maxDelay: 500, onError: (error) => events.onError(error) });
        if (!link.signal.aborted) await once(link.signal, "abort");
        this.link = undefined;
        await pause(Math.random() * 100, signal);
      }
    };
    stayConnected().catch(() => {});
  }

  /** The open link, or the next one. */
  async connected(signal: AbortSignal): Promise<Link<Remote>> {
    while (!this.link) await once(this.#opened, "link", { signal });
    return this.link;
  }
}
