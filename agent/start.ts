import type { V1Secret } from "@kubernetes/client-node";
import { Hono } from "hono";
import { messageOf } from "../shared/runtime/errors.ts";
import { type Address, serveHttp } from "../shared/runtime/http.ts";
import type { KubeAccess } from "../shared/kube/access.ts";
import { Kube } from "../shared/kube/client.ts";
import { paths } from "../shared/kube/paths.ts";
import { secretText, watchOne } from "../shared/kube/watch.ts";
import { Dialer } from "../shared/link/dialer.ts";
import { type LinkServer, serveLinks } from "../shared/link/server.ts";
import type { Logger } from "../shared/runtime/log.ts";
import { startLoop } from "../shared/runtime/loop.ts";
import {
  type Advert,
  type AgentApi,
  type CoordinatorApi,
  launchRequestSchema,
  parseMessage,
} from "../shared/protocol/messages.ts";
import { closureOf, isOptedIn } from "../shared/kube/node-standing.ts";
import { namesOf, type Release } from "../shared/config/release.ts";
import { FILE } from "../shared/protocol/supervision.ts";
import { pause, SECOND } from "../shared/runtime/time.ts";
import { admit } from "./runners/admit.ts";
import { roleOf } from "./node/own-pods.ts";
import { Caretaker } from "./runners/caretaker.ts";
import type { Deadline } from "./runners/deadline.ts";
import { Supervisors } from "./runners/supervisors.ts";
import type { AgentContext } from "./node/context.ts";
import { vacancyOf } from "./node/vacancy.ts";
import { NodeView } from "./node/view.ts";

export interface AgentOptions {
  release: Release;
  nodeName: string;
  access: KubeAccess;
  coordinator: { address: string; token(): string };
  listen: { link: Address; health: Address };
  platform: Pick<Advert, "os" | "arch">;
  measureLoad(): Promise<Advert["load"]>;
  log: Logger;
}

/** All agents share one queue at the API server, and each connection costs both sides a handshake. */
const CALLS_AT_ONCE = 4;
const SAMPLE_EVERY = 10 * SECOND;
const MEMORY_PRESSURE = 0.95;
/** A change of leader takes less, and is not worth a line in every agent's log. */
const REPORT_AFTER = 20 * SECOND;

/** One node's agent. Aborting the signal ends it as a crash would; `stop` resolves when it may go. */
export async function startAgent(options: AgentOptions, signal: AbortSignal): Promise<{ stop(): Promise<void> }> {
  const { release, nodeName, log } = options;
  const names = namesOf(release);
  const view = new NodeView();
  const context: AgentContext = {
    kube: new Kube(options.access, signal, { concurrency: CALLS_AT_ONCE }),
    log,
    signal,
    release,
    names,
    nodeName,
    view,
  };
  let listener: LinkServer | undefined;
  let tls: Record<string, string> = {};
  let load = { cpu: 0, memory: 0 };
  let notice: Deadline | undefined;
  let advertised = "";
  let failingSince: number | undefined;
  let wake = () => {};

  const health = new Hono()
    .get("/livez", (c) => c.text("ok"))
    .get("/readyz", (c) =>
      listener ? c.text("ok") : c.text("waiting for the API server and the coordinator's certificates", 503),
    )
    .get("/healthz", (c) => c.json({ serving: Boolean(listener), coordinator: advertised !== "", closed: closed() }));
  await serveHttp(health, options.listen.health, signal);

  const useCertificate = () => listener?.useCertificate({ key: tls["tls.key"] ?? "", cert: tls["tls.crt"] ?? "" });
  const certified = Promise.withResolvers<void>();
  void watchOne<V1Secret>(context, paths.secrets(release.namespace), names.agentSecret, (secret) => {
    if (!secret) return;
    tls = secretText(secret);
    useCertificate();
    certified.resolve();
  });
  await Promise.all([
    view.watch(context, nodeName, { namespace: release.jobNamespace, anchor: names.anchor }),
    certified.promise,
  ]);

  function closed(): string | undefined {
    if (!view.node) return "is gone";
    return closureOf(view.node)?.reason ?? (load.memory > MEMORY_PRESSURE ? "is short of available memory" : undefined);
  }

  const coordinator = new Dialer<CoordinatorApi>(
    {
      address: options.coordinator.address,
      servername: names.coordinatorHost,
      credentials: () => ({ ca: tls[FILE.ca] ?? "", token: options.coordinator.token() }),
    },
    {
      onLink(link) {
        log.info("connected to the coordinator");
        failingSince = undefined;
        link.serve<AgentApi>(
          { lease: (params) => admit(context, parseMessage(launchRequestSchema, params), closed()) },
          { limited: false },
        );
        link.signal.addEventListener("abort", () => {
          advertised = "";
        });
        wake();
      },
      onError(error) {
        failingSince ??= Date.now();
        if (Date.now() - failingSince < REPORT_AFTER) return;
        failingSince = Number.POSITIVE_INFINITY;
        log.warn(`cannot reach the coordinator, and will keep trying; running jobs go on: ${messageOf(error)}`);
      },
    },
    signal,
  );
  const supervisors = new Supervisors(context, coordinator, () => wake());
  const caretaker = new Caretaker(context, (berth) => supervisors.stageOf(berth));

  function advertise(): void {
    if (!coordinator.link) return;
    const room = vacancyOf(view.node, view.tenants.values());
    const runners = [...view.pods].filter(([, pod]) => roleOf(pod) === "runner").map(([name]) => name);
    const berths = Object.fromEntries(runners.map((id) => [id, supervisors.stageOf(id) ?? null]));
    const advert: Advert = {
      ...options.platform,
      ...room,
      load,
      berths,
      closed: closed(),
      resizeProblem: caretaker.resizeProblem,
    };
    const text = JSON.stringify(advert);
    if (text !== advertised) coordinator.link.tell("advert", advert);
    advertised = text;
  }

  function pass(): void {
    const { noticeMs, reason } = (view.node && closureOf(view.node)) ?? {};
    const at = Date.now() + (noticeMs ?? 0);
    if (!noticeMs) notice = undefined;
    else if (!notice || at < notice.at) {
      notice = { at, reason: `its node ${reason}` };
      log.warn(`the node ${reason}; running jobs have ${noticeMs / SECOND} s`);
    }
    supervisors.pass(notice);
    caretaker.pass();
    advertise();
  }

  wake = startLoop(pass, 2 * SECOND, log, signal);
  view.on("change", wake);
  wake();
  void (async () => {
    // The first sample is the average since boot.
    await options.measureLoad();
    for (await pause(SECOND, signal); !signal.aborted; await pause(SAMPLE_EVERY, signal)) {
      const { cpu, memory } = await options.measureLoad();
      const coarse = (share: number) => Math.round(share * 50) / 50 || 0;
      load = { cpu: coarse(cpu), memory: coarse(memory) };
    }
  })();
  listener = await serveLinks(options.listen.link, supervisors, signal);
  useCertificate();

  return {
    /** Removing the node's label removes the agent's pod, but running jobs may still need containers made. */
    async stop() {
      // When the node shuts down, our SIGTERM comes about as soon as the notice that we must pass on.
      if (view.pods.size > 0) await pause(SECOND, signal);
      await view.until(() => !view.node || isOptedIn(view.node) || view.pods.size === 0 || undefined, signal);
    },
  };
}
