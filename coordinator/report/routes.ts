import { Hono } from "hono";
import { compress } from "hono/compress";
import { secureHeaders } from "hono/secure-headers";
import { ICON } from "./page/icon.ts";
import { page } from "./page/page.ts";
import { SCRIPT } from "./page/refresher.ts";
import { STYLE } from "./page/style.ts";
import type { Status } from "../../shared/protocol/status.ts";

const SELF = ["'self'"];
const NONE = ["'none'"];

const HEADERS = secureHeaders({
  strictTransportSecurity: false,
  contentSecurityPolicy: {
    defaultSrc: NONE,
    scriptSrc: SELF,
    styleSrc: SELF,
    imgSrc: SELF,
    connectSrc: SELF,
    formAction: SELF,
    baseUri: NONE,
    frameAncestors: NONE,
  },
});

/** Served on the pod's loopback only, so that the way in is a port-forward, which Kubernetes authorises. */
export function statusRoutes(status: () => Status): Hono {
  return new Hono()
    .use(HEADERS, compress())
    .get("/status.json", (c) => c.json(status()))
    .get("/", (c) => c.html(page(status(), c.req.query()), 200, { "cache-control": "no-store" }))
    .get("/page.css", (c) => c.body(STYLE, 200, { "content-type": "text/css; charset=utf-8" }))
    .get("/page.js", (c) => c.body(SCRIPT, 200, { "content-type": "text/javascript; charset=utf-8" }))
    .get("/icon.svg", (c) => c.body(ICON, 200, { "content-type": "image/svg+xml" }));
}
