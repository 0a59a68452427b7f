import { once } from "node:events";
import open from "open";
import { serveHttp } from "../../shared/runtime/http.ts";
import { findInstallation } from "../cluster/installation.ts";
import { Leader } from "../cluster/leader.ts";
import type { Flags } from "../flags.ts";
import { relay } from "../relay.ts";
import { jsonLines, print } from "../terminal.ts";

export async function run(flags: Flags, own: { port?: number; open: boolean }): Promise<void> {
  const installation = await findInstallation(flags);
  const leader = new Leader(installation);
  // If no leader answers, fail here in the terminal, before a browser is opened.
  await leader.status();
  const address = { host: "127.0.0.1", port: own.port ?? 0 };
  const port = await serveHttp(
    relay((path, encodings) => leader.get(path, encodings)),
    address,
    installation.signal,
  );
  const url = `http://${address.host}:${port}/`;
  print(flags.output === "json" ? jsonLines({ url }) : [`The status page is at ${url} until you press Ctrl-C.`]);
  // Where there is no browser, the printed address has to do.
  if (own.open)
    open(url).then(
      (browser) => browser.on("error", () => {}),
      () => {},
    );
  await once(process, "SIGINT");
}
