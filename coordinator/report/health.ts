import { Hono } from "hono";
import type { Status } from "../../shared/protocol/status.ts";
import type { Metrics } from "./metrics.ts";

interface Parts {
  isReady: () => boolean;
  /** Unset on a replica that does not lead. */
  status: () => Status | undefined;
  metrics: Pick<Metrics, "render">;
}

/**
 * The probes and metrics of every replica. Neither probe depends on GitHub, since a restart would cure nothing there.
 */
export function healthRoutes({ isReady, status, metrics }: Parts): Hono {
  return new Hono()
    .get("/livez", (c) => c.text("ok"))
    .get("/readyz", (c) => (isReady() ? c.text("ok") : c.text("the API server has not answered yet", 503)))
    .get("/healthz", (c) => {
      const pools = status()?.pools.map(({ name, github }) => ({
        name,
        healthy: github.healthy,
        pollAgeSeconds: github.pollAgeSeconds,
      }));
      return c.json({ leader: pools !== undefined, pools });
    })
    .get("/metrics", async (c) =>
      c.text(await metrics.render(status()), 200, { "content-type": "text/plain; version=0.0.4" }),
    );
}
