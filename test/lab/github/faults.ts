// Failures to order. This file chooses them; server.ts acts them out.
import { isRest, type Reply, ROUTES, type RouteName, restError, serviceError } from "./http.ts";
import { seededRandom } from "./random.ts";

export type RouteMatch = RouteName | RouteName[] | "*";

export type Fault =
  /** Answers without doing the work. Status 200 with an empty body is a fault that GitHub has shown. */
  | { kind: "fail"; status?: number; body?: "json" | "text" | "empty"; headers?: Record<string, string> }
  /** Never answers; or, given `ms` of real time, does the work that much later, even if the client has left. */
  | { kind: "hang"; ms?: number }
  /** Does the work, then drops the connection. */
  | { kind: "lose" }
  /** Drops the connection without doing the work. */
  | { kind: "reset" }
  /** `retry-after` is a secondary limit; `reset` a primary one; `none` leaves the wait to the client. */
  | { kind: "limit"; seconds?: number; status?: 403 | 429; header?: "retry-after" | "reset" | "none" };

/** Applies to the next `times` matching calls (by default 1). */
export type FaultRule = Fault & { route: RouteMatch; times?: number };

export interface RandomFaults {
  /** The share of calls that fail, from 0 to 1. */
  rate: number;
  seed?: number;
  route?: RouteMatch;
  faults?: Fault[];
}

type Options<Kind> = Omit<Extract<Fault, { kind: Kind }>, "kind"> & { times?: number };

const EVERYDAY_FAULTS: Fault[] = [
  { kind: "fail", status: 500 },
  { kind: "fail", status: 502, body: "text" },
  { kind: "fail", status: 503, body: "empty" },
  { kind: "reset" },
  { kind: "lose" },
];

function routeNames(match: RouteMatch): readonly RouteName[] {
  if (match === "*") return ROUTES;
  const names = [match].flat();
  const unknown = names.find((name) => !ROUTES.includes(name));
  if (unknown !== undefined) throw new Error(`No route is named "${String(unknown)}". Known: ${ROUTES.join(", ")}`);
  return names;
}

export class Faults {
  #rules: { fault: Fault; routes: readonly RouteName[]; left: number }[] = [];
  #random: ((route: RouteName) => Fault | undefined) | undefined;
  /** How many calls have met a fault. */
  injected = 0;

  add(rule: FaultRule): void {
    this.#rules.push({ fault: rule, routes: routeNames(rule.route), left: rule.times ?? 1 });
  }

  fail(route: RouteMatch, options: Options<"fail"> = {}): void {
    this.add({ kind: "fail", route, ...options });
  }

  hang(route: RouteMatch, options: Options<"hang"> = {}): void {
    this.add({ kind: "hang", route, ...options });
  }

  lose(route: RouteMatch, options: Options<"lose"> = {}): void {
    this.add({ kind: "lose", route, ...options });
  }

  reset(route: RouteMatch, options: Options<"reset"> = {}): void {
    this.add({ kind: "reset", route, ...options });
  }

  limit(route: RouteMatch, options: Options<"limit"> = {}): void {
    this.add({ kind: "limit", route, ...options });
  }

  random({ rate, seed = 1, route = "*", faults = EVERYDAY_FAULTS }: RandomFaults): void {
    const next = seededRandom(seed);
    const routes = routeNames(route);
    this.#random = (name) =>
      routes.includes(name) && next() < rate ? faults[Math.floor(next() * faults.length)] : undefined;
  }

  clear(): void {
    this.#rules = [];
    this.#random = undefined;
  }

  /** The fault for this call, if any. The oldest matching rule goes first. */
  draw(route: RouteName): Fault | undefined {
    const rule = this.#rules.find(({ routes, left }) => left > 0 && routes.includes(route));
    if (rule) rule.left--;
    const fault = rule?.fault ?? this.#random?.(route);
    if (fault) this.injected++;
    return fault;
  }
}

export function faultReply(fault: Extract<Fault, { kind: "fail" | "limit" }>, route: RouteName, now: number): Reply {
  const error = (status: number, message: string, headers?: Reply["headers"]) =>
    (isRest(route) ? restError(status, message, headers) : serviceError(status, "LabException", message, headers))
      .reply;
  if (fault.kind === "fail") {
    const { status = 500, body = "json", headers } = fault;
    const message = "The lab failed this call on purpose.";
    if (body === "json") return error(status, message, headers);
    return { status, headers, body: body === "text" ? message : undefined };
  }
  const { seconds = 1, status = 429, header = "retry-after" } = fault;
  if (header === "reset") {
    const reset = String(Math.ceil(now / 1000 + seconds));
    return error(status, "API rate limit exceeded", { "x-ratelimit-remaining": "0", "x-ratelimit-reset": reset });
  }
  const headers = header === "none" ? undefined : { "retry-after": String(seconds) };
  return error(status, "You have exceeded a secondary rate limit", headers);
}
