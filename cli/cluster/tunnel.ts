import { type Duplex, duplexPair, Writable } from "node:stream";
import { PortForward } from "@kubernetes/client-node/dist/portforward.js";
import type { WebSocket } from "ws";
import { pause, SECOND } from "../../shared/runtime/time.ts";
import type { Cluster } from "./connect.ts";

const HANDSHAKE = 10 * SECOND;

/** One connection to a port on a pod's loopback, through the API server. */
export async function openTunnel({ config }: Cluster, namespace: string, pod: string, port: number): Promise<Duplex> {
  const [near, far] = duplexPair();
  const errors = new Writable({
    write(text: Buffer, _, done) {
      if (text.length > 0) near.destroy(new Error(text.toString()));
      done();
    },
  });
  // The tunnel may fail before its user listens; a write then reports that it is closed.
  near.on("error", () => {});
  const opening = new PortForward(config).portForward(namespace, pod, [port], far, errors, far).then(
    (opened) => {
      const socket = opened as WebSocket;
      socket.on("close", () => far.end());
      if (near.destroyed) socket.terminate();
      near.on("close", () => socket.terminate());
      return near;
    },
    // The library rejects with the WebSocket's error event.
    ({ message }: { message: string }) => {
      throw new Error(message);
    },
  );
  const tunnel = await Promise.race([opening, pause(HANDSHAKE)]);
  if (tunnel) return tunnel;
  near.destroy();
  throw new Error(`no answer in ${HANDSHAKE / SECOND} s`);
}
