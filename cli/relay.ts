import { Readable } from "node:stream";
import { Hono } from "hono";
import type { Dispatcher } from "undici";
import { messageOf } from "../shared/runtime/errors.ts";

/** Guards against DNS rebinding: a site that points its own name at 127.0.0.1 still sends that name as the host. */
const LOCAL_HOST = /^(127\.0\.0\.1|localhost)(:\d+)?$/;
const HOP_BY_HOP = new Set(["connection", "keep-alive", "transfer-encoding"]);

/** Forwards a browser's GET requests to the leader. Any site in that browser can reach the port, so the host is checked. */
export function relay(
  get: (
    path: string,
    encodings: string | undefined,
  ) => Promise<Pick<Dispatcher.ResponseData, "statusCode" | "headers" | "body">>,
): Hono {
  return new Hono()
    .use(async (c, next) =>
      LOCAL_HOST.test(c.req.header("host") ?? "") ? next() : c.text("open this page as 127.0.0.1 or localhost", 403),
    )
    .get("*", async (c) => {
      const { pathname, search } = new URL(c.req.url);
      const { statusCode, headers, body } = await get(pathname + search, c.req.header("accept-encoding"));
      const kept = Object.entries(headers).filter(([name]) => !HOP_BY_HOP.has(name));
      const stream = statusCode === 204 ? null : (Readable.toWeb(body) as ReadableStream);
      return new Response(stream, { status: statusCode, headers: kept.map(([name, value]) => [name, String(value)]) });
    })
    .onError((error, c) => c.text(messageOf(error), 502, { refresh: "2", "x-content-type-options": "nosniff" }));
}
