import { createSocket, type Socket as UdpSocket } from "node:dgram";
import { once } from "node:events";
import { type AddressInfo, connect, createServer, isIPv6 } from "node:net";
import { messageOf, Refusal } from "../../shared/runtime/errors.ts";
import type { PortMapping } from "../../shared/protocol/pod-messages.ts";

const MOST_UDP_CLIENTS = 256;

async function forwardTcp({ host, container }: PortMapping, ip: string): Promise<number> {
  const options = { allowHalfOpen: true, noDelay: true };
  const server = createServer(options, (client) => {
    const service = connect({ ...options, host: ip, port: container });
    client.on("error", () => service.destroy()).pipe(service);
    service.on("error", () => client.destroy()).pipe(client);
  });
  await once(server.listen(host), "listening");
  return (server.address() as AddressInfo).port;
}

/** Gives the reply to a datagram that is not to be forwarded. */
type Intercept = (message: Buffer) => Buffer | undefined;

async function forwardUdp({ host, container }: PortMapping, ip: string, intercept?: Intercept): Promise<number> {
  const type = isIPv6(ip) ? "udp6" : "udp4";
  const server = createSocket(type);
  // Each client has a socket of its own towards the service. The least recently used one comes first.
  const clients = new Map<string, UdpSocket>();
  server.on("message", (message, { address, port }) => {
    const answer = intercept?.(message);
    if (answer) return server.send(answer, port, address);
    const key = `${address}:${port}`;
    const relay =
      clients.get(key) ?? createSocket(type, (reply) => server.send(reply, port, address)).on("error", () => {});
    clients.delete(key);
    clients.set(key, relay);
    relay.send(message, container, ip);
    for (const [oldest, socket] of clients) {
      if (clients.size <= MOST_UDP_CLIENTS) break;
      socket.close();
      clients.delete(oldest);
    }
  });
  await once(server.bind(host), "listening");
  server.on("error", () => {});
  return server.address().port;
}

/** Publishes a service's port here, as Docker's proxy would, and returns the port that it got. */
export function forward(mapping: PortMapping, ip: string, intercept?: Intercept): Promise<number> {
  const listening = mapping.protocol === "udp" ? forwardUdp(mapping, ip, intercept) : forwardTcp(mapping, ip);
  return listening.catch((error: unknown) => {
    throw new Refusal(`a service cannot be published on port ${mapping.host}; map it to another (${messageOf(error)})`);
  });
}
