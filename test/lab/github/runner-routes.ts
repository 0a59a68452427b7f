// The Actions service's calls about runners.
import { encodeJit } from "../runner/jit.ts";
import type { Auth } from "./auth.ts";
import {
  type Call,
  list,
  NO_CONTENT,
  ok,
  type Route,
  readJson,
  runnerOrigin,
  SCALE_SETS,
  SERVICE,
  serviceError,
} from "./http.ts";
import { BROKER, TOKEN_PATH } from "./broker.ts";
import { runnerKey } from "./runner-key.ts";
import type { Runners } from "./runners.ts";
import type { ScaleSets } from "./scale-sets.ts";
import type { Runner, State } from "./state.ts";

const AGENTS = `${SERVICE}/_apis/distributedtask/pools/0/agents`;

const view = ({ id, name, scaleSetId }: Runner) => ({ id, name, runnerScaleSetId: scaleSetId });
const notFound = () => serviceError(404, "AgentNotFoundException", "No such runner exists.");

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
        const key = await runnerKey();
        const { runner, clientId } = runners.register(sets.named(call, scope), name);
        const origin = runnerOrigin(call, settings);
        const identity = {
          id: runner.id,
          name,
          clientId,
          serverUrl: origin + BROKER,
          authorizationUrl: origin + TOKEN_PATH,
          gitHubUrl: `${origin}/${scope}`,
          workFolder: workfolder || "_work",
        };
        return ok({ runner: view(runner), encodedJITConfig: encodeJit(identity, key) });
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
