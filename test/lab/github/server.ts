// Serves the routes, with what all calls share: counting, latency, faults and the encoding of replies.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { HttpBindings } from "@hono/node-server";
import { Hono } from "hono";
import type { StatusCode } from "hono/utils/http-status";
import { type Faults, faultReply } from "./faults.ts";
import { type Call, isRest, Refusal, type Reply, ROUTES, type Route, type RouteName } from "./http.ts";
import type { State } from "./state.ts";

const KEPT_REQUESTS = 5000;

export interface RequestRecord {
  route: RouteName;
  at: number;
  url: string;
  userAgent: string | undefined;
  /** A poll's `X-ScaleSetMaxCapacity`. */
  capacity: number | undefined;
  /** Undefined while the call is open; 0 if it got no answer. */
  status?: number;
}

export function createApp({ settings, clock }: State, routes: Route[], faults: Faults) {
  const app = new Hono<{ Bindings: HttpBindings }>({ strict: false });
  const calls = Object.fromEntries(ROUTES.map((name) => [name, 0])) as Record<RouteName, number>;
  const requests: RequestRecord[] = [];

  function record(route: RouteName, call: Call): RequestRecord {
    const capacity = call.req.header("x-scalesetmaxcapacity");
    const entry = {
      route,
      at: clock.now(),
      url: call.req.url,
      userAgent: call.req.header("user-agent"),
      capacity: capacity === undefined ? undefined : Number(capacity),
    };
    calls[route]++;
    if (requests.push(entry) > 2 * KEPT_REQUESTS) requests.splice(0, KEPT_REQUESTS);
    return entry;
  }

  /** Undefined means that the connection is to be dropped. */
  async function answer(route: Route, call: Call): Promise<Reply | undefined> {
    const fault = faults.draw(route.name);
    // Read before any delay: a call still takes effect after its client has given up.
    if (route.method !== "GET") await call.req.text().catch(() => "");
    const hangMs = fault?.kind === "hang" ? (fault.ms ?? 0) : 0;
    const delayMs = settings.latencyMs + (route.name === "generateJit" ? settings.jitLatencyMs : 0) + hangMs;
    if (delayMs > 0) await sleep(delayMs, undefined, { ref: false });

    if (fault?.kind === "reset") return undefined;
    if (fault?.kind === "fail" || fault?.kind === "limit") return faultReply(fault, route.name, clock.now());
    if (fault?.kind === "hang" && fault.ms === undefined) {
      if (!call.env.outgoing.destroyed) await once(call.env.outgoing, "close");
      return undefined;
    }
    let reply: Reply;
    try {
      reply = await route.handle(call);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      reply = error.reply;
    }
    return fault?.kind === "lose" ? undefined : reply;
  }

  function encode(route: Route, call: Call, { status, body, headers = {} }: Reply): Response {
    const rest = isRest(route.name);
    call.status(status as StatusCode);
    call.header("x-github-request-id", randomUUID());
    if (!rest) call.header("activityid", randomUUID());
    for (const [name, value] of Object.entries(headers)) call.header(name, value);
    if (body === undefined) return call.body(null);
    if (typeof body === "string") return call.text(body);
    call.header("content-type", "application/json; charset=utf-8");
    return call.body((settings.byteOrderMark && !rest ? "\uFEFF" : "") + JSON.stringify(body));
  }

  for (const route of routes) {
    // GHES has its REST API under /api/v3; github.com and ghe.com have it at the root of another host.
    for (const base of isRest(route.name) ? ["", "/api/v3"] : [""]) {
      app.on(route.method, base + route.path, async (call) => {
        const entry = record(route.name, call);
        const reply = await answer(route, call);
        entry.status = reply?.status ?? 0;
        if (!reply) call.env.incoming.socket.destroy();
        return encode(route, call, reply ?? { status: 500 });
      });
    }
  }
  app.notFound((call) => call.json({ message: "Not Found", status: "404" }, 404));
  return { app, calls, requests };
}
