import { once } from "node:events";
import { createServer } from "node:http";
import { type AddressInfo, connect } from "node:net";

const CHALLENGE =
  'HTTP/1.1 407 Proxy Authentication Required\r\nProxy-Authenticate: Basic realm="lab"\r\nContent-Length: 0\r\nConnection: close\r\n\r\n';

/**
 * An HTTP proxy, which listens on `host`. It leads every tunnel to `target`, so no other host is ever
 * contacted. With `login`, as `user:password`, it lets nobody else through.
 */
export async function startProxy(target: string, { host = "127.0.0.1", login = "" } = {}) {
  const { hostname, port } = new URL(target);
  /** Each destination that was asked for, with the login. */
  const tunnels = new Set<string>();
  const proxy = createServer().on("connect", (request, near) => {
    const given = atob(request.headers["proxy-authorization"]?.split(" ")[1] ?? "");
    if (login && given !== login) return void near.on("error", () => near.destroy()).end(CHALLENGE);
    tunnels.add(`${request.url} ${given}`);
    const far = connect(Number(port), hostname, () => near.write("HTTP/1.1 200 OK\r\n\r\n"));
    near
      .on("error", () => far.destroy())
      .pipe(far.on("error", () => near.destroy()))
      .pipe(near);
  });
  await once(proxy.listen(0, host), "listening");
  return { url: `http://${host}:${(proxy.address() as AddressInfo).port}`, tunnels, close: () => void proxy.close() };
}
