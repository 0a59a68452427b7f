import { Hono } from "hono";
import type { Status } from "./status.ts";

/** Served on the pod's loopback only, so that the way in is a port-forward, which Kubernetes authorises. */
export function statusRoutes(status: () => Status): Hono {
  return new Hono().get("/status.json", (c) => c.json(status()));
}
