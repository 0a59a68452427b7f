import { once } from "node:events";
import { createServer } from "node:http";
import { type AddressInfo, connect } from "node:net";
import { onTestFinished } from "vitest";

/** An HTTP proxy for one test. It leads every tunnel to `target`, so no other host is ever contacted. */
export async function proxyTo(target: string) {
  const { hostname, port } = new URL(target);
  /** Each destination that was asked for, with the login. */
  const tunnels = new Set<string>();
  const proxy = createServer().on("connect", (request, near) => {
    tunnels.add(`${request.url} ${atob(request.headers["proxy-authorization"]?.split(" ")[1] ?? "")}`);
    const far = connect(Number(port), hostname, () => near.write("HTTP/1.1 200 OK\r\n\r\n"));
    near
      .on("error", () => far.destroy())
      .pipe(far.on("error", () => near.destroy()))
      .pipe(near);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void proxy.close());
  return { url: `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`, tunnels };
}
