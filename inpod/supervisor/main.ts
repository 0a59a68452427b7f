// The runner container's main process. Its arguments are the runner's command.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Registration } from "../../shared/protocol/messages.ts";
import { EXIT, FILE, SUPERVISION_ENV, type Supervision } from "../../shared/protocol/supervision.ts";
import { childController } from "../../shared/runtime/abort.ts";
import { serveHook } from "../hook/server.ts";
import { cancellationIn, readDiagnostics } from "../runner/diagnostics.ts";
import { startRunnerProcess } from "../runner/process.ts";
import { runnerTrustEnv, writeTrust } from "../runner/trust.ts";
import { tuneRunner } from "../runner/tuning.ts";
import { Job } from "../steps/job.ts";
import { supervise } from "./supervise.ts";

const TERMINATION_LOG = "/dev/termination-log";
const DIAGNOSTIC_LINES_AFTER_CRASH = 40;

const { [SUPERVISION_ENV]: settings = "", ...inherited } = process.env;
const supervision: Supervision = JSON.parse(settings);
const { directory, home } = supervision;
const scratch = join(tmpdir(), `berth-${process.pid}`);
const githubCa = supervision.githubCa ? join(directory, FILE.githubCa) : undefined;
const { signal } = childController();
const say = (line: string) => console.log(`berth: ${line}`);

function runnerEnv({ jitConfig, env }: Registration): NodeJS.ProcessEnv {
  return {
    ...env,
    ...(githubCa && runnerTrustEnv(scratch)),
    ...inherited,
    ...(hook && { ACTIONS_RUNNER_CONTAINER_HOOKS: hook }),
    ACTIONS_RUNNER_INPUT_JITCONFIG: jitConfig,
    ACTIONS_RUNNER_RETURN_VERSION_DEPRECATED_EXIT_CODE: "1",
    RUNNER_MANUALLY_TRAP_SIG: "1",
  };
}

/** Makes the runner use Berth's container hook, and returns the hook's path. */
function startHook(): string {
  // The job's image may run as any user, and must be able to write what the runner creates.
  process.umask(0);
  const job = new Job(home, supervisor.agent, githubCa);
  const whyCancelled = () => {
    const reason = supervisor.stoppedBecause();
    return reason ? `the job was stopped, as ${reason}` : cancellationIn(readDiagnostics(home, "Worker"));
  };
  return serveHook(
    join(scratch, "hook"),
    { perform: (request, call) => job.perform(request, call), whyCancelled },
    signal,
  );
}

/** The runner's logs go with its pod, so after a crash their ends are copied to the container's log. */
function printDiagnostics(): void {
  for (const name of ["Runner", "Worker"] as const) {
    const lines = readDiagnostics(home, name).trimEnd().split("\n").slice(-DIAGNOSTIC_LINES_AFTER_CRASH);
    if (lines[0]) say(`the end of _diag/${name}_*.log:\n${lines.join("\n")}`);
  }
}

const supervisor = supervise(
  {
    say,
    graceSeconds: supervision.graceSeconds,
    agent: {
      ...supervision.agent,
      credentials: () => ({
        ca: readFileSync(join(directory, FILE.ca), "utf8"),
        token: readFileSync(join(directory, FILE.token), "utf8"),
      }),
    },
    startRunner: (registration, onStage) =>
      startRunnerProcess({ command: process.argv.slice(2), env: runnerEnv(registration), home }, onStage),
  },
  signal,
);
process.on("SIGTERM", () => supervisor.terminate());

// The registration is on its way meanwhile.
const hook = supervision.containerHook ? startHook() : undefined;
if (githubCa) writeTrust(githubCa, scratch);
tuneRunner(home);

void supervisor.ended.then(({ code, message }) => {
  if (code === EXIT.crashed) printDiagnostics();
  if (message) say(message);
  if (existsSync(TERMINATION_LOG)) writeFileSync(TERMINATION_LOG, message);
  process.exit(code);
});
