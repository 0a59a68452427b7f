// The Actions service's calls about runners.
import { isIPv6 } from "node:net";
import { encodeJit } from "../runner/jit.ts";
import type { Auth } from "./auth.ts";
import { type Call, list, NO_CONTENT, ok, type Route, readJson, SCALE_SETS, SERVICE, serviceError } from "./http.ts";
import type { Runners } from "./runners.ts";
import type { ScaleSets } from "./scale-sets.ts";
import type { Runner, State } from "./state.ts";

const AGENTS = `${SERVICE}/_apis/distributedtask/pools/0/agents`;

const view = ({ id, name, scaleSetId }: Runner) => ({ id, name, runnerScaleSetId: scaleSetId });
const notFound = () => serviceError(404, "AgentNotFoundException", "No such runner exists.");

/** Not the Host header: behind a test proxy that names the real GitHub, which no runner must try to reach. */
function ownAddress(call: Call): string {
  const { localAddress = "", localPort } = call.env.incoming.socket;
  const address = localAddress.replace(/^::ffff:/, "");
  return `${new URL(call.req.url).protocol}//${isIPv6(address) ? `[${address}]` : address}:${localPort}`;
}

export function runnerRoutes({ settings, ...state }: State, auth: Auth, sets: ScaleSets, runners: Runners): Route[] {
  const named = (call: Call) => {
    const { scope } = auth.service(call);
    const runner = state.runners.get(Number(call.req.param("id")));
    return runner?.scope === scope ? runner : undefined;
  };
  return [
    {
      name: "generateJit",
      method: "POST",
      path: `${SCALE_SETS}/:id/generatejitconfig`,
      handle: async (call) => {
        const { scope } = auth.service(call);
        const { name, workfolder } = await readJson(call);
        if (typeof name !== "string" || !/^[^"/:<>\\|*?]{1,64}$/.test(name)) {
          throw serviceError(400, "ArgumentException", "A runner's name has 1 to 64 characters, and no path signs.");
        }
        const { runner, secret } = runners.register(sets.named(call, scope), name);
        const serverUrl = settings.runnerUrl || ownAddress(call);
        const gitHubUrl = `${serverUrl}/${scope}`;
        const identity = { id: runner.id, name, secret, serverUrl, gitHubUrl, workFolder: workfolder || "_work" };
        return ok({ runner: view(runner), encodedJITConfig: encodeJit(identity) });
      },
    },
    {
      name: "findRunner",
      method: "GET",
      path: AGENTS,
      handle: (call) => {
        const runner = runners.find(auth.service(call).scope, call.req.query("agentName") ?? "");
        return list(runner ? [view(runner)] : []);
      },
    },
    {
      name: "getRunner",
      method: "GET",
      path: `${AGENTS}/:id`,
      handle: (call) => {
        const runner = named(call);
        if (!runner) throw notFound();
        return ok(view(runner));
      },
    },
    {
      name: "removeRunner",
      method: "DELETE",
      path: `${AGENTS}/:id`,
      handle: (call) => {
        const runner = named(call);
        if (!runner && settings.unknownRunnerStatus === 404) throw notFound();
        if (runner?.job) {
          const message = `Runner ${runner.name} is still running a job.`;
          throw serviceError(settings.stillRunningStatus, "JobStillRunningException", message);
        }
        if (runner) runners.remove(runner, "api");
        return NO_CONTENT;
      },
    },
  ];
}
