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
import { sampleLoad } from "./node/load-sampler.ts";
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
/** A node that uses more of its memory than this takes no new berth. */
const MEMORY_PRESSURE = 0.95;
/** How long the coordinator must be away before the agent logs it. A change of leader is over sooner. */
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
  let linkServer: LinkServer | undefined;
  let tls: Record<string, string> = {};
  let load = { cpu: 0, memory: 0 };
  let notice: Deadline | undefined;
  /** The last advert that was sent on the present link, as JSON. */
  let advertised = "";
  let failingSince: number | undefined;
  let wake = () => {};

  const health = new Hono()
    .get("/livez", (c) => c.text("ok"))
    .get("/readyz", (c) =>
      linkServer ? c.text("ok") : c.text("waiting for the API server and the coordinator's certificates", 503),
    )
    .get("/healthz", (c) => c.json({ serving: Boolean(linkServer), coordinator: advertised !== "", closed: closed() }));
  await serveHttp(health, options.listen.health, signal);

  const useCertificate = () => linkServer?.useCertificate({ key: tls["tls.key"] ?? "", cert: tls["tls.crt"] ?? "" });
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

  /** Why the node takes no new berth, if it does not. */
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
        // One line is enough for each outage.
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

  /** Keeps the earliest time at which a spot notice or a shutdown will end the node. */
  function followNotice(): void {
    const { noticeMs, reason } = (view.node && closureOf(view.node)) ?? {};
    const at = Date.now() + (noticeMs ?? 0);
    if (!noticeMs) notice = undefined;
    else if (!notice || at < notice.at) {
      notice = { at, reason: `its node ${reason}` };
      log.warn(`the node ${reason}; running jobs have ${noticeMs / SECOND} s`);
    }
  }

  function pass(): void {
    followNotice();
    supervisors.pass(notice);
    caretaker.pass();
    advertise();
  }

  wake = startLoop(pass, 2 * SECOND, log, signal);
  view.on("change", wake);
  wake();
  const onSample = (sample: Advert["load"]) => {
    load = sample;
  };
  void sampleLoad(() => options.measureLoad(), onSample, signal);
  linkServer = await serveLinks(options.listen.link, supervisors, signal);
  useCertificate();

  return {
    /** An agent whose node has lost its label stays until the node's jobs end, since they may still need containers. */
    async stop() {
      // At a node's shutdown, SIGTERM can come just before the notice does, and the supervisors must still get that notice.
      if (view.pods.size > 0) await pause(SECOND, signal);
      const mayLeave = () => !view.node || isOptedIn(view.node) || view.pods.size === 0;
      await view.until(() => mayLeave() || undefined, signal);
    },
  };
}
