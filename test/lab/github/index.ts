// A stateful stand-in for GitHub: the scale set protocol, a few REST calls, and the services that runners call.
import { once } from "node:events";
import { createServer, type Server } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { type AddressInfo, isIPv6 } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { serveActionDownloads } from "./action-downloads.ts";
import { Artifacts } from "./artifacts.ts";
import { Auth, LAB_TOKEN } from "./auth.ts";
import { serveBroker } from "./broker.ts";
import { Clock } from "./clock.ts";
import { Faults } from "./faults.ts";
import { Repositories } from "./git.ts";
import type { Job } from "./job.ts";
import { Jobs } from "./jobs.ts";
import { Messages } from "./messages.ts";
import { nodeMirrorRoutes } from "./node-mirror.ts";
import { restRoutes } from "./rest.ts";
import { serveLiveConsole, serveResults } from "./results.ts";
import { serveRunService } from "./run-service.ts";
import { runnerKey } from "./runner-key.ts";
import { runnerRoutes } from "./runner-routes.ts";
import { Runners } from "./runners.ts";
import { ScaleSets } from "./scale-sets.ts";
import { createApp } from "./server.ts";
import { Sessions } from "./sessions.ts";
import { parseSettings, type Settings } from "./settings.ts";
import type { JobSpec } from "./spec.ts";
import { createState, type Runner, type ScaleSet, type Session } from "./state.ts";

export { LAB_TOKEN } from "./auth.ts";
export type { Job } from "./job.ts";
export type { ContainerSpec, JobSpec, StepSpec, Work } from "./spec.ts";
export { NEVER, type Settings } from "./settings.ts";
export type { Runner, ScaleSet, Session } from "./state.ts";

const TICK_MS = 20;

export interface GitHubOptions extends Partial<Settings> {
  /** By default 127.0.0.1, on a free port. */
  host?: string;
  port?: number;
  tls?: { key: string | Buffer; cert: string | Buffer };
  /** Epoch milliseconds, never going back. */
  now?: () => number;
}

export type GitHub = Awaited<ReturnType<typeof startGitHub>>;

export async function startGitHub({ host = "127.0.0.1", port = 0, tls, now, ...given }: GitHubOptions = {}) {
  const clock = new Clock(now ?? (() => Date.now()));
  const state = createState(parseSettings(given), clock);
  const faults = new Faults();
  const auth = new Auth(state);
  const messages = new Messages(state);
  const jobs = new Jobs(state, messages);
  const runners = new Runners(state, jobs, messages);
  const sets = new ScaleSets(state, jobs, runners, messages);
  const sessions = new Sessions(state, auth, sets, jobs, messages);
  const routes = [
    ...auth.routes(),
    ...sets.routes(auth),
    ...sessions.routes(),
    ...runnerRoutes(state, auth, sets, runners),
    ...restRoutes(state, auth, jobs),
  ];
  const { app, calls, requests } = createApp(state, routes, faults);
  serveBroker(app, state.settings, runners);
  serveRunService(app, state, runners, jobs);
  serveResults(app, state, jobs);
  serveActionDownloads(app, state, jobs);
  const repositories = new Repositories();
  const artifacts = new Artifacts();
  app.route(
    "/",
    repositories.routes((token) => jobs.findByGitHubToken(token)),
  );
  app.route(
    "/",
    artifacts.routes((token) => jobs.findByToken(token)),
  );
  app.route("/", nodeMirrorRoutes());
  // Made now, so that the first JIT call does not wait for it.
  await runnerKey();

  // The code under test shares this process, and must keep Node's own Request and Response.
  const handle = getRequestListener(app.fetch, { overrideGlobalObjects: false });
  const server: Server = tls ? createTlsServer(tls) : createServer();
  server.on("request", (request, response) => void handle(request, response));
  server.keepAliveTimeout = 120_000;
  server.listen({ host, port, backlog: 4096 });
  await once(server, "listening");
  const dropConsoles = serveLiveConsole(server, jobs);
  const ticker = setInterval(() => clock.tick(), TICK_MS).unref();

  const reachable = host === "0.0.0.0" || host === "::" ? "127.0.0.1" : isIPv6(host) ? `[${host}]` : host;
  const url = `${tls ? "https" : "http"}://${reachable}:${(server.address() as AddressInfo).port}`;

  function scaleSet(which: ScaleSet | string): ScaleSet {
    const set = typeof which === "string" ? state.scaleSets.values().find(({ name }) => name === which) : which;
    if (!set) throw new Error(`No scale set is named ${JSON.stringify(which)}`);
    return set;
  }

  function runner(which: Runner | string): Runner {
    const found = typeof which === "string" ? state.registrations.findLast(({ name }) => name === which) : which;
    if (!found) throw new Error(`No runner was ever named ${JSON.stringify(which)}`);
    return found;
  }

  return {
    /** With no path. `${url}/acme` is a config URL. */
    url,
    /** A PAT that may do everything. */
    token: LAB_TOKEN,
    settings: state.settings,
    faults,
    /** More routes may be added until the first request. */
    app,

    now: () => clock.now(),
    /** Ends the waits that are due. Also runs by itself, every 20 ms. */
    tick: () => clock.tick(),
    /** Moves the stand-in's clock ahead of `now`, and ticks. */
    advance: (ms: number) => clock.advance(ms),

    queue: (spec: JobSpec): Job => jobs.queue(spec),
    /** Queues the jobs as one workflow run. */
    queueRun(specs: JobSpec[]): Job[] {
      const runId = jobs.newRunId();
      return specs.map((spec) => jobs.queue({ runId, ...spec }));
    },
    cancel: (job: Job) => jobs.cancel(job),
    /** Withdraws a waiting job now, as `assignmentMs` would later. */
    withdraw: (job: Job) => jobs.withdraw(job),

    // Lists are copied on each read, and their items are live.
    get jobs(): Job[] {
      return [...state.jobs.values()];
    },
    /** The registrations that exist now. */
    get runners(): Runner[] {
      return [...state.runners.values()];
    },
    /** Every registration ever made. */
    get registrations(): Runner[] {
      return [...state.registrations];
    },
    /** The registrations whose JIT config was used more than once. */
    get reused(): Runner[] {
      return state.registrations.filter(({ uses }) => uses > 1);
    },
    get scaleSets(): ScaleSet[] {
      return [...state.scaleSets.values()];
    },
    get sessions(): Session[] {
      return [...state.scaleSets.values()].flatMap(({ session }) => session ?? []);
    },
    get artifacts() {
      return artifacts.list();
    },
    job: (id: number) => state.jobs.get(id),
    /** These two throw if there is none of that name. */
    scaleSet,
    runner,
    statistics: (set: ScaleSet | string) => messages.statistics(scaleSet(set)),
    /** Calls by route, failed ones included. */
    calls,
    /** The latest calls, at least 5,000 of them. */
    requests,

    addRepository: repositories.add.bind(repositories),
    addPat: auth.addPat.bind(auth),
    addApp: auth.addApp.bind(auth),
    revoke: auth.revoke.bind(auth),
    expireTokens: auth.expireTokens.bind(auth),
    addGroup: sets.addGroup.bind(sets),
    /** The set vanishes, even with jobs running. */
    deleteScaleSet: (set: ScaleSet | string) => sets.delete(scaleSet(set)),
    dropSession: (set: ScaleSet | string) => sessions.drop(scaleSet(set)),
    /** Keeps `totalAssignedJobs` too high by `extra`, until the set is made anew. */
    stickStatistics: (set: ScaleSet | string, extra: number) => void (scaleSet(set).phantomJobs = extra),
    /** Removes a registration as an administrator can, even a busy one. */
    removeRunner: (which: Runner | string) => runners.remove(runner(which), "test"),
    /** A connected runner exits 0 without a job, as when its job turns out to be gone. Its registration stays. */
    dismissRunner: (which: Runner | string) => runners.dismiss(runner(which)),
    /** A connected runner gets a message that it cannot read. Its listener exits with 2. */
    crashRunner: (which: Runner | string) => runner(which).session?.send({ kind: "garbage" }),

    async close(): Promise<void> {
      clearInterval(ticker);
      dropConsoles();
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
      repositories.close();
    },
  };
}
