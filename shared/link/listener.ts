import { type IncomingMessage, STATUS_CODES } from "node:http";
import { createServer } from "node:https";
import type { Duplex } from "node:stream";
import { WebSocketServer } from "ws";
import { type Address, listen, REQUEST_LIMITS } from "../http.ts";
import { SECOND } from "../time.ts";
import { type Api, LINK_LIMITS, Link } from "./link.ts";

export interface KeyPair {
  key: string;
  cert: string;
}

export interface Host<Peer, Remote extends Api> {
  /** `undefined` refuses the token. A throw asks the peer to come back. */
  identify(token: string): Promise<Peer | undefined>;
  accept(peer: Peer, link: Link<Remote>): void;
}

export interface Listener {
  port: number;
  useCertificate(pair: KeyPair): void;
}

export const LISTENER_LIMITS = { connections: 16_384, attemptsPerSecondAndAddress: 500 } as const;

/** A TLS listener for links that are authenticated by a bearer token. */
export async function listenForLinks<Peer, Remote extends Api>(
  address: Address,
  host: Host<Peer, Remote>,
  signal: AbortSignal,
): Promise<Listener> {
  const sockets = new WebSocketServer({ noServer: true, clientTracking: false, maxPayload: LINK_LIMITS.messageBytes });
  const server = createServer({ ...REQUEST_LIMITS, minVersion: "TLSv1.3", handshakeTimeout: 10 * SECOND }, (_, reply) =>
    reply.writeHead(404, { connection: "close" }).end(),
  );
  server.maxConnections = LISTENER_LIMITS.connections;
  let window = { start: 0, attempts: new Map<string, number>() };

  function tooOften(from: string): boolean {
    if (performance.now() - window.start > SECOND) window = { start: performance.now(), attempts: new Map() };
    const attempts = (window.attempts.get(from) ?? 0) + 1;
    window.attempts.set(from, attempts);
    return attempts > LISTENER_LIMITS.attemptsPerSecondAndAddress;
  }

  /** Returns the status of a refusal. */
  async function upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): Promise<number | undefined> {
    if (tooOften(request.socket.remoteAddress ?? "")) return 429;
    const token = /^Bearer (\S+)$/.exec(request.headers.authorization ?? "")?.[1];
    const peer = token && (await host.identify(token));
    if (!peer) return 401;
    if (signal.aborted) return 503;
    sockets.handleUpgrade(request, socket, head, (webSocket) => host.accept(peer, new Link(webSocket, signal)));
    return undefined;
  }

  server.on("upgrade", (request, socket, head) => {
    socket.on("error", () => socket.destroy());
    void upgrade(request, socket, head)
      .catch(() => 503)
      .then((status) => {
        if (!status) return;
        socket.end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nconnection: close\r\n\r\n`, () => socket.destroy());
      });
  });
  return { port: await listen(server, address, signal), useCertificate: (pair) => server.setSecureContext(pair) };
}
