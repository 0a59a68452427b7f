// One process of a step, beside the runner or through the container hook, with the files it needs before and after.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { StepContext } from "./context.ts";
import { createCommandFiles, readCommandFiles } from "./file-commands.ts";
import type { CallOptions, ContainerHook } from "./hook.ts";
import { type OutputTarget, outputReader } from "./output.ts";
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

const failureText = (exitCode: number) => `Process completed with exit code ${exitCode}.`;

function invocation(step: StepContext, variables: Env, read: OutputReader): Invocation {
  const { job, log, signal } = step;
  return {
    variables,
    async direct({ file, args, cwd = job.paths.workspace, env }) {
      const exitCode = await runProcess({
        file,
        args,
        cwd,
        env: job.processEnv({ ...env, ...variables }),
        read,
        signal,
      });
      if (exitCode !== 0) throw new Error(failureText(exitCode));
    },
    async throughHook(call) {
      if (!job.hook) throw new Error(NO_HOOK);
      log.say(`##[group]Run '${job.hook.script}'\n##[endgroup]`);
      const onFailure = (exitCode: number) => log.annotate("error", failureText(exitCode));
      await call(job.hook, { env: job.processEnv(variables), read, signal, onFailure });
    },
  };
}

/** Throws if the process fails; what it wrote to its command files counts all the same. */
export async function invoke(step: StepContext, yielded: Yield, run: (invocation: Invocation) => Promise<void>) {
  const { job } = step;
  const files = createCommandFiles(job.paths.fileCommands);
  mkdirSync(job.paths.workflow, { recursive: true });
  writeFileSync(join(job.paths.workflow, "event.json"), JSON.stringify(job.github.event));

  let refusal: string | undefined;
  const target: OutputTarget = {
    log: step.log,
    masker: job.diagnostics.masker,
    setOutput: (name, value) => void (yielded.outputs[name] = value),
    saveState: (name, value) => void (yielded.state[name] = value),
    fail: (message) => void (refusal = message),
  };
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
