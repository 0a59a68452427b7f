import { type IncomingMessage, STATUS_CODES } from "node:http";
import { createServer } from "node:https";
import type { Duplex } from "node:stream";
import { WebSocketServer } from "ws";
import { type Address, listen, REQUEST_LIMITS } from "../runtime/http.ts";
import { PerSecond } from "../runtime/per-second.ts";
import { SECOND } from "../runtime/time.ts";
import { type Api, LINK_LIMITS, Link } from "./link.ts";

export interface KeyPair {
  key: string;
  cert: string;
}

export interface Host<Peer, Remote extends Api> {
  /** Resolves with the token's owner, or with `undefined` to refuse it (401). If it throws, the peer gets 503 and retries. */
  identify(token: string): Promise<Peer | undefined>;
  accept(peer: Peer, link: Link<Remote>): void;
}

export interface LinkServer {
  port: number;
  useCertificate(pair: KeyPair): void;
}

const MOST_CONNECTIONS = 16_384;
/** Limits for each client address. Many agents can share an address, and each attempt costs the API server a token review. */
const PER_SECOND = { attempts: 500, failures: 10 };

/** A TLS server for links that are authenticated by a bearer token. */
export async function serveLinks<Peer, Remote extends Api>(
  address: Address,
  host: Host<Peer, Remote>,
  signal: AbortSignal,
): Promise<LinkServer> {
  const sockets = new WebSocketServer({ noServer: true, clientTracking: false, maxPayload: LINK_LIMITS.messageBytes });
  const server = createServer({ ...REQUEST_LIMITS, minVersion: "TLSv1.3", handshakeTimeout: 10 * SECOND }, (_, reply) =>
    reply.writeHead(404, { connection: "close" }).end(),
  );
  server.maxConnections = MOST_CONNECTIONS;
  const attempts = new PerSecond();
  const failures = new PerSecond();

  /** Opens a link for the request, or returns the HTTP status with which to refuse it. */
  async function upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): Promise<number | undefined> {
    const from = request.socket.remoteAddress ?? "";
    if (attempts.add(from) > PER_SECOND.attempts || failures.add(from, 0) >= PER_SECOND.failures) return 429;
    const token = /^Bearer (\S+)$/.exec(request.headers.authorization ?? "")?.[1];
    const peer = token && (await host.identify(token));
    if (!peer) {
      failures.add(from);
      return 401;
    }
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
