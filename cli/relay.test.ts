import { Readable } from "node:stream";
import { expect, test } from "vitest";
import { relay } from "./relay.ts";

const app = relay(async (path) => {
  if (path === "/down") throw new Error("no coordinator leads");
  return { statusCode: 200, headers: { "x-frame-options": "DENY" }, body: Readable.from([Buffer.from(path)]) };
});
const ask = (host, path = "/", method = "GET") => app.request(path, { method, headers: { host } });

test("the leader's answer is passed on with its headers", async () => {
  const response = await ask("localhost:4000", "/?pool=a");
  expect([await response.text(), response.headers.get("x-frame-options")]).toEqual(["/?pool=a", "DENY"]);
});

test.each(["evil.example:4000", "localhost.evil.example", "127.0.0.1.evil.example", ""])(
  "the host %j is refused",
  async (host) => {
    expect((await ask(host)).status).toBe(403);
  },
);

test("only reads pass, and a page without a leader says so and reloads", async () => {
  expect((await ask("127.0.0.1:4000", "/", "POST")).status).toBe(404);
  const response = await ask("127.0.0.1:4000", "/down");
  expect([response.status, await response.text(), response.headers.get("refresh")]).toEqual([
    502,
    "no coordinator leads",
    "2",
  ]);
});
