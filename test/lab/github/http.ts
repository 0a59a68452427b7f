// The shapes of GitHub's answers, and the names of its calls.
import { isIPv6 } from "node:net";
import type { HttpBindings } from "@hono/node-server";
import type { Context, Hono } from "hono";
import { HTTPException } from "hono/http-exception";
import { decodeJwt, type JWTPayload } from "jose";
import type { Settings } from "./settings.ts";

export const REST_ROUTES = [
  "accessToken",
  "registrationToken",
  "runnerRegistration",
  "listRunners",
  "getRun",
  "listRunJobs",
  "rerunJob",
  "rerunFailedJobs",
] as const;

/** Berth's calls. Those of runners are not counted, and meet no latency and no faults. */
export const ROUTES = [
  ...REST_ROUTES,
  "findGroup",
  "findScaleSet",
  "getScaleSet",
  "createScaleSet",
  "updateScaleSet",
  "deleteScaleSet",
  "createSession",
  "refreshSession",
  "deleteSession",
  "poll",
  "acknowledge",
  "acquireJobs",
  "acquirableJobs",
  "generateJit",
  "getRunner",
  "findRunner",
  "removeRunner",
] as const;

export type RouteName = (typeof ROUTES)[number];
export type App = Hono<{ Bindings: HttpBindings }>;
export type Call = Context<{ Bindings: HttpBindings }>;

export interface Route {
  name: RouteName;
  method: "GET" | "POST" | "PATCH" | "DELETE";
  /** REST paths are relative to the API's base. */
  path: string;
  /** May throw a `Refusal`. */
  handle(call: Call): Reply | Promise<Reply>;
}

export interface Reply {
  status: number;
  /** A string goes out as plain text, anything else as JSON. */
  body?: unknown;
  headers?: Record<string, string>;
}

export class Refusal extends Error {
  readonly reply: Reply;

  constructor(reply: Reply) {
    super(`HTTP ${reply.status}`);
    this.reply = reply;
  }
}

export const SERVICE = "/_services/lab";
export const SCALE_SETS = `${SERVICE}/_apis/runtime/runnerscalesets`;

export const isRest = (route: RouteName) => (REST_ROUTES as readonly string[]).includes(route);
export const ok = (body: unknown): Reply => ({ status: 200, body });
export const list = (value: unknown[]): Reply => ok({ count: value.length, value });
export const NO_CONTENT: Reply = { status: 204 };

export function serviceError(status: number, name: string, message: string, headers?: Reply["headers"]): Refusal {
  const typeName = `GitHub.Actions.Runtime.WebApi.${name}, GitHub.Actions.Runtime.WebApi`;
  return new Refusal({ status, body: { typeName, message }, headers });
}

export function restError(status: number, message: string, headers?: Reply["headers"]): Refusal {
  return new Refusal({ status, body: { message, status: String(status) }, headers });
}

export const origin = (call: Call) => new URL(call.req.url).origin;

/** Not the Host header: behind a test proxy that names the real GitHub, which no runner must try to reach. */
export function runnerOrigin(call: Call, { runnerUrl }: Settings): string {
  if (runnerUrl) return runnerUrl;
  const { localAddress = "", localPort } = call.env.incoming.socket;
  const address = localAddress.replace(/^::ffff:/, "");
  return `${new URL(call.req.url).protocol}//${isIPv6(address) ? `[${address}]` : address}:${localPort}`;
}

/** The claims of a JWT, unverified. Anything else has none. */
export function claimsOf(token: string): JWTPayload {
  try {
    return decodeJwt(token);
  } catch {
    return {};
  }
}

export function unauthorized(): never {
  throw new HTTPException(401);
}

/** The credential in the Authorization header, or "" if it has none of these schemes. */
export function credential(call: Call, ...schemes: string[]): string {
  const [scheme = "", value = ""] = (call.req.header("authorization") ?? "").split(" ");
  return schemes.includes(scheme.toLowerCase()) ? value : "";
}

/** The request's JSON. The keys of an object are lower-cased, since the service reads them in any case. */
export async function readJson(call: Call): Promise<any> {
  if (!call.req.header("content-type")?.includes("json")) throw new Refusal({ status: 415 });
  const body: unknown = await call.req.json().catch(() => undefined);
  if (typeof body !== "object" || body === null) throw new Refusal({ status: 400, body: "The body is not JSON." });
  if (Array.isArray(body)) return body;
  return Object.fromEntries(Object.entries(body).map(([key, value]) => [key.toLowerCase(), value]));
}
