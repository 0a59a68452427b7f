import type { Connection } from "./connection.ts";
import { allow, isAnswer } from "./errors.ts";
import { SCALE_SETS } from "./scale-sets.ts";
import { jitSchema, listOf, read, runnerSchema } from "./wire.ts";

const AGENTS = "/_apis/distributedtask/pools/0/agents";

export interface RunnerRef {
  scaleSetId: number;
  name: string;
  /** Looked up by name if not known. */
  id?: number;
}

/** GitHub refuses to remove a runner that has been given a job, so a removal that succeeds proves that it had none. */
export async function removeRunner(github: Connection, runner: RunnerRef): Promise<"removed" | "busy"> {
  let { id } = runner;
  if (id === undefined) {
    const query = { agentName: runner.name };
    const found = read(
      listOf(runnerSchema),
      await github.service({ call: "find-runner", method: "GET", path: AGENTS, query }),
    );
    id = found.find(({ runnerScaleSetId }) => runnerScaleSetId === runner.scaleSetId)?.id;
  }
  if (id === undefined) return "removed";
  try {
    await github.service({ call: "remove-runner", method: "DELETE", path: `${AGENTS}/${id}` }).catch(allow(404));
    return "removed";
  } catch (error) {
    if (isAnswer(error, "JobStillRunningException")) return "busy";
    throw error;
  }
}

/** Registers a runner. If the name is taken, an earlier answer was lost: that registration is removed first. */
export async function registerRunner(
  github: Connection,
  runner: RunnerRef,
): Promise<{ id: number; jitConfig: string }> {
  const path = `${SCALE_SETS}/${runner.scaleSetId}/generatejitconfig`;
  const body = { name: runner.name, workFolder: "_work" };
  const generate = () => github.service({ call: "jit-config", method: "POST", path, body });
  const answer = await generate().catch(async (error: unknown) => {
    if (!isAnswer(error, "AgentExistsException") || (await removeRunner(github, runner)) === "busy") throw error;
    return generate();
  });
  const { runner: made, encodedJITConfig } = read(jitSchema, answer);
  return { id: made.id, jitConfig: encodedJITConfig };
}

/** The names of all runners in the scope, whoever made them. */
export function listRunnerNames(github: Connection): Promise<string[]> {
  return github.rest("list-runners", async (octokit) => {
    const route: string = `GET ${github.address.prefix}/actions/runners`;
    return (await octokit.paginate<{ name: string }>(route, { per_page: 100 })).map(({ name }) => name);
  });
}
