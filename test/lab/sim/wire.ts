import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { onAbort } from "../../../shared/runtime/abort.ts";

/** A loopback TCP relay that can be cut. It stands in for a Service, and for the network between two parts. */
export class Wire {
  port = 0;
  #cut = false;
  readonly #sockets = new Set<Socket>();

  static async open(target: () => { host: string; port: number } | undefined, signal: AbortSignal): Promise<Wire> {
    const wire = new Wire();
    const server = createServer({ noDelay: true }, (near) => {
      const to = wire.#cut ? undefined : target();
      if (!to) return void near.destroy();
      const far = connect({ ...to, noDelay: true });
      wire.#relay(near, far);
      wire.#relay(far, near);
    });
    await once(server.listen({ host: "127.0.0.1", port: 0, backlog: 4096 }), "listening");
    wire.port = (server.address() as AddressInfo).port;
    onAbort(signal, () => {
      server.close();
      wire.cut();
    });
    return wire;
  }

  #relay(from: Socket, into: Socket): void {
    this.#sockets.add(from);
    from.on("error", () => into.destroy());
    from.on("close", () => {
      this.#sockets.delete(from);
      into.destroySoon();
    });
    from.pipe(into);
  }

  /** Whether a connection runs through it now. */
  get isInUse(): boolean {
    return this.#sockets.size > 0;
  }

  cut(): void {
    this.#cut = true;
    for (const socket of this.#sockets) socket.destroy();
  }

  mend(): void {
    this.#cut = false;
  }
}
