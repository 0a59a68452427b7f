import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { Kube } from "../../shared/kube/client.ts";
import { watch, watchOne } from "../../shared/kube/watch.ts";
import { createLogger } from "../../shared/runtime/log.ts";
import { childController } from "../../shared/runtime/abort.ts";
import { until } from "../lab/until.ts";

const object = (name: string, resourceVersion: string) => ({ metadata: { name, uid: name, resourceVersion } });
const event = (type: string, body: object) => `${JSON.stringify({ type, object: body })}\n`;
const list = (resourceVersion: string, names: string[], more?: string) =>
  JSON.stringify({ metadata: { resourceVersion, continue: more }, items: names.map((name) => object(name, "1")) });

/** A real API server cannot be made to do these on demand, so a script stands in for it. Later requests hang. */
async function serve(script: ((response: ServerResponse) => unknown)[]) {
  const urls: string[] = [];
  const server = createServer((request, response) => script[urls.push(request.url ?? "") - 1]?.(response));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const controller = childController();
  onTestFinished(() => {
    controller.abort();
    server.close().closeAllConnections();
  });
  const access = {
    server: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    tls: {},
    authorization: () => undefined,
  };
  const logged: string[] = [];
  const log = createLogger("info", { write: (line) => logged.push(JSON.parse(line).msg) });
  return { context: { kube: new Kube(access, controller.signal), log, signal: controller.signal }, urls, logged };
}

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
  const { context, urls } = await serve(script.map(([, answer]) => answer));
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

test.each([
  ["absent", [], undefined],
  ["present", ["a"], "a"],
])("a watch of one object that is %s at the start says so once, before it resolves", async (_, names, expected) => {
  const { context } = await serve([(response) => response.end(list("1", names))]);
  const seen: unknown[] = [];
  await watchOne(context, "/things", "a", (thing) => seen.push(thing?.metadata?.name));
  expect(seen).toEqual([expected]);
});

test("a handler that throws is logged as such, and the watch goes on with the next change", async () => {
  const changes = event("ADDED", object("bad", "2")) + event("DELETED", object("bad", "3"));
  const { context, urls, logged } = await serve([
    (response) => response.end(list("1", ["a"])),
    (response) => response.write(changes + event("ADDED", object("b", "4"))),
  ]);
  const seen: string[] = [];
  const handle = (name: string) => {
    if (name === "bad") throw new Error("our own bug");
    seen.push(name);
  };
  await watch<any>(
    context,
    "/things",
    {},
    { put: ({ metadata }) => handle(metadata.name), drop: ({ name }) => handle(name) },
  );
  await until("the watch has gone on, or has started again", () => seen.includes("b") || urls.length > 2);
  expect(seen).toEqual(["a", "b"]);
  expect(urls).toHaveLength(2);
  expect(logged).toEqual(Array(3).fill("failed to handle a change of /things/bad: our own bug"));
});
