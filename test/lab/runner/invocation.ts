// One process of a step, beside the runner or through the container hook, with the files it needs before and after.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { StepContext } from "./context.ts";
import { createCommandFiles, readCommandFiles } from "./file-commands.ts";
import type { CallOptions, ContainerHook } from "./hook.ts";
import { outputReader } from "./output.ts";
import { type Launch, type OutputReader, runProcess } from "./process.ts";
import type { Env } from "./protocol.ts";

/** What a process leaves for later: `outputs` for other steps, `state` for its action's later stages. */
export interface Yield {
  outputs: Env;
  state: Env;
}

export interface Invocation {
  /** `GITHUB_*` and `RUNNER_*`, with the runner's paths and this invocation's command files. */
  variables: Env;
  direct(launch: Pick<Launch, "file" | "args"> & { cwd?: string; env?: Env }): Promise<void>;
  throughHook(call: (hook: ContainerHook, options: CallOptions) => Promise<unknown>): Promise<void>;
}

export const NO_HOOK =
  "The runner stand-in runs containers only through ACTIONS_RUNNER_CONTAINER_HOOKS; it does not drive Docker.";

function invocation(step: StepContext, variables: Env, read: OutputReader): Invocation {
  const { job, signal } = step;
  return {
    variables,
    async direct({ file, args, cwd = job.paths.workspace, env }) {
      const exit = await runProcess({ file, args, cwd, env: job.processEnv({ ...env, ...variables }), read, signal });
      step.exitCode = exit.exitCode;
      if (signal.aborted) throw new Error("The operation was canceled.");
      if (exit.exitCode !== 0) throw new Error(`Process completed with exit code ${exit.exitCode ?? exit.signal}.`);
    },
    async throughHook(call) {
      if (!job.hook) throw new Error(NO_HOOK);
      await step.say(`##[group]Run '${job.hook.script}'\n##[endgroup]`);
      await call(job.hook, {
        env: job.processEnv(variables),
        read,
        signal,
        onCall(made) {
          step.hookCalls.push(made);
          step.exitCode = made.exitCode;
        },
      });
    },
  };
}

/** Throws if the process fails; what it wrote to its command files counts all the same. */
export async function invoke(step: StepContext, yielded: Yield, run: (invocation: Invocation) => Promise<void>) {
  const { job } = step;
  const files = createCommandFiles(job.paths.fileCommands);
  mkdirSync(job.paths.workflow, { recursive: true });
  writeFileSync(
    join(job.paths.workflow, "event.json"),
    JSON.stringify({ repository: { full_name: job.job.repository } }),
  );

  let refusal: string | undefined;
  const target = step.target({
    setOutput: (name, value) => void (yielded.outputs[name] = value),
    saveState: (name, value) => void (yielded.state[name] = value),
    fail: (message) => void (refusal = message),
  });
  try {
    await run(invocation(step, { ...job.variables(), ...files }, outputReader(target)));
  } finally {
    const { env, paths, outputs, state } = readCommandFiles(files);
    Object.assign(job.env, env);
    Object.assign(yielded.outputs, outputs);
    Object.assign(yielded.state, state);
    for (const path of paths) job.addedPaths = [...job.addedPaths.filter((other) => other !== path), path];
  }
  if (refusal) throw new Error(refusal);
}
