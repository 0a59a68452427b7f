import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import type { Hono } from "hono";
import { PerSecond } from "./per-second.ts";
import { onAbort } from "./abort.ts";
import { SECOND } from "./time.ts";

export interface Address {
  /** All interfaces if not given. */
  host?: string;
  port: number;
}

export const REQUEST_LIMITS = { maxHeaderSize: 16 * 1024, headersTimeout: 10 * SECOND, requestTimeout: 10 * SECOND };

/** The limit for each client address. */
const REQUESTS_PER_SECOND = 100;

/** Listens until the signal aborts, and returns the port. */
export async function listen(server: Server, address: Address, signal: AbortSignal): Promise<number> {
  await once(server.listen({ ...address, backlog: 4096 }), "listening");
  onAbort(signal, () => server.close().closeAllConnections());
  return (server.address() as AddressInfo).port;
}

/** Serves routes that read no request body. */
export function serveHttp(app: Hono, address: Address, signal: AbortSignal): Promise<number> {
  const handle = getRequestListener(app.fetch, { overrideGlobalObjects: false });
  const requests = new PerSecond();
  const server = createServer(REQUEST_LIMITS, (request, response) => {
    if (requests.add(request.socket.remoteAddress ?? "") <= REQUESTS_PER_SECOND) void handle(request, response);
    else response.writeHead(429, { "retry-after": "1" }).end(`more than ${REQUESTS_PER_SECOND} requests a second\n`);
  });
  server.maxConnections = 1024;
  return listen(server, address, signal);
}
