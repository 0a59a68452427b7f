import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { Kube } from "../../shared/kube/client.ts";
import { watch } from "../../shared/kube/watch.ts";
import { createLogger } from "../../shared/runtime/log.ts";
import { childController } from "../../shared/runtime/abort.ts";
import { until } from "../lab/until.ts";

const object = (name: string, resourceVersion: string) => ({ metadata: { name, uid: name, resourceVersion } });
const event = (type: string, body: object) => `${JSON.stringify({ type, object: body })}\n`;
const list = (resourceVersion: string, names: string[], more?: string) =>
  JSON.stringify({ metadata: { resourceVersion, continue: more }, items: names.map((name) => object(name, "1")) });

// A real API server cannot be made to do these on demand, so a script stands in for it.
test("a watch misses no change through a reset, both kinds of 410, and silence", async () => {
  const script: [string, (response: ServerResponse) => unknown][] = [
    ["limit=250", (response) => response.end(list("1", ["a"], "next"))],
    ["continue=next", (response) => response.end(list("1", ["b"]))],
    [
      "resourceVersion=1",
      (response) => response.write(`${event("ADDED", object("c", "2"))}{"type":"ADD`, () => response.destroy()),
    ],
    ["resourceVersion=2", (response) => response.end(event("ERROR", { code: 410, message: "too old" }))],
    ["limit=250", (response) => response.end(list("5", ["b", "c"]))],
    ["resourceVersion=5", (response) => response.writeHead(410).end()],
    ["limit=250", (response) => response.end(list("7", ["c"]))],
    ["resourceVersion=7", (response) => response.write(event("BOOKMARK", object("", "8")))],
    [
      "resourceVersion=8",
      (response) => response.write(event("DELETED", object("c", "9")) + event("ADDED", object("d", "10"))),
    ],
  ];
  const urls: string[] = [];
  const server = createServer((request, response) => script[urls.push(request.url ?? "") - 1][1](response));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const scope = childController();
  onTestFinished(() => {
    scope.abort();
    server.close().closeAllConnections();
  });
  const access = {
    server: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    tls: {},
    authorization: () => undefined,
  };
  const context = { kube: new Kube(access, scope.signal), log: createLogger("silent"), signal: scope.signal };
  const names = new Set<string>();
  await watch<any>(
    context,
    "/things",
    {},
    { put: ({ metadata }) => names.add(metadata.name), drop: ({ name }) => names.delete(name) },
  );
  expect([...names]).toEqual(["a", "b"]);
  await until("the last change has come", () => names.has("d"), 300_000);
  expect([...names]).toEqual(["d"]);
  expect(urls).toEqual(script.map(([query]) => expect.stringContaining(query)));
});
