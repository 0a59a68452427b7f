import type { Socket } from "node:net";
import type { V1Lease } from "@kubernetes/client-node";
import { type Dispatcher, Pool } from "undici";
import { messageOf } from "../../shared/runtime/errors.ts";
import { tolerate } from "../../shared/kube/client.ts";
import { paths } from "../../shared/kube/paths.ts";
import { namesOf, PORT } from "../../shared/config/release.ts";
import { SECOND } from "../../shared/runtime/time.ts";
import { explainSilence } from "../report/own-pods.ts";
import type { Status } from "../../shared/protocol/status.ts";
import { type Installation, ownPods } from "./installation.ts";
import { openTunnel } from "./tunnel.ts";

const SILENCE = 10 * SECOND;

/** The status port of whichever coordinator leads. Each new connection reads the Lease, and so follows a change. */
export class Leader {
  readonly #installation: Installation;
  readonly #connections: Dispatcher;
  #holder: string | undefined;

  constructor(installation: Installation) {
    this.#installation = installation;
    this.#connections = new Pool(`http://127.0.0.1:${PORT.status}`, {
      connections: 6,
      headersTimeout: SILENCE,
      bodyTimeout: SILENCE,
      connect: (_, done) =>
        void this.#open().then(
          (tunnel) => done(null, tunnel as Socket),
          (error: Error) => done(error, null),
        ),
    });
  }

  /** Rejects with what is wrong and where to look. */
  async get(path: string, encodings = "identity"): Promise<Dispatcher.ResponseData> {
    try {
      return await this.#connections.request({ method: "GET", path, headers: { "accept-encoding": encodings } });
    } catch (error) {
      const pods = await ownPods(this.#installation, "coordinator").catch(() => undefined);
      throw new Error(explainSilence(this.#installation.release, this.#holder, pods, messageOf(error)));
    }
  }

  async status(): Promise<Status> {
    const { statusCode, body } = await this.get("/status.json");
    const text = await body.text();
    if (statusCode !== 200) throw new Error(`the leader ${this.#holder} answers ${statusCode}: ${text.slice(0, 200)}`);
    return JSON.parse(text);
  }

  async #open() {
    const { kube, release } = this.#installation;
    const lease = await kube.get<V1Lease>(paths.leases(release.namespace, namesOf(release).lease)).catch(tolerate(404));
    const holder = lease?.spec?.holderIdentity;
    this.#holder = holder;
    if (!holder) throw new Error(`nothing holds the Lease ${namesOf(release).lease}`);
    return openTunnel(this.#installation, release.namespace, holder, PORT.status);
  }
}
