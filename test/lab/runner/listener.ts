// Runner.Listener: connects with a JIT config, has a worker do one job, and exits. Bundled by install.ts for Node 20.
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Diagnostics, isTrue, timeStamp } from "./diagnostics.ts";
import { Dispatcher } from "./dispatcher.ts";
import { decodeJit, type Identity } from "./jit.ts";
import { connect, isRefusal, type Link } from "./link.ts";
import { type JobMessage, RUNNER_VERSION } from "./protocol.ts";
import { Terminal } from "./terminal.ts";
import { WORKER_EXIT } from "./worker-channel.ts";

const EXIT = { done: 0, fatal: 1, retry: 2, conflict: 5, deprecated: 7 };
const SIGTERM_LIMIT_MS = 30_000;
const CONFLICT_TRIES = 8;

const root = resolve(dirname(process.argv[1]!), "..");
loadDotEnv();
const version = process.env.LAB_RUNNER_VERSION || RUNNER_VERSION;
const retryMs = Number(process.env.LAB_RUNNER_RETRY_SECONDS ?? 30) * 1000;
const shutdown = new AbortController();
const diagnostics = new Diagnostics(root, "Runner");
const terminal = new Terminal(diagnostics);

function loadDotEnv(): void {
  const file = join(root, ".env");
  for (const line of existsSync(file) ? readFileSync(file, "utf8").split(/\r?\n/) : []) {
    const [, name, value] = /^([^=]+)=(.*)$/.exec(line) ?? [];
    if (name) process.env[name] = value;
  }
}

/** Also hides every input variable from steps and hooks. */
function takeJitConfig(): string {
  const flag = process.argv.indexOf("--jitconfig");
  const config = flag >= 0 ? process.argv[flag + 1] : process.env.ACTIONS_RUNNER_INPUT_JITCONFIG;
  for (const name of Object.keys(process.env)) if (name.startsWith("ACTIONS_RUNNER_INPUT_")) delete process.env[name];
  return config ?? "";
}

/** The message goes to stderr, and then its stack trace to the diagnostics. */
function fail(error: unknown, exitCode: number): number {
  terminal.writeError(`An error occurred: ${(error as Error).message}`);
  diagnostics.error("Listener", error);
  return exitCode;
}

/** Retries for as long as GitHub cannot be reached. Gives an exit code if there is to be no session. */
async function connectPatiently(config: string): Promise<Link | number> {
  let conflicts = 0;
  for (let tries = 1; !shutdown.signal.aborted; tries++) {
    console.log("\n√ Connected to GitHub\n");
    try {
      return await connect(config, { version, retryMs });
    } catch (error) {
      diagnostics.error("BrokerMessageListener", "Catch exception during create session.");
      diagnostics.error("BrokerMessageListener", error);
      if (isRefusal(error, "invalid_client")) {
        terminal.writeError(
          "Failed to create a session. The runner registration has been deleted from the server, please re-configure.",
        );
        return EXIT.fatal;
      }
      if (isRefusal(error, "conflict")) {
        terminal.writeError("A session for this runner already exists.");
        if (++conflicts === CONFLICT_TRIES) return EXIT.conflict;
      }
      if (tries === 1) {
        terminal.writeError(
          `${timeStamp()}: Runner connect error: ${(error as Error).message}. Retrying until reconnected.`,
        );
      }
      await sleep(retryMs, undefined, { signal: shutdown.signal }).catch(() => {});
    }
  }
  return EXIT.done;
}

/** Says why GitHub ended the runner's wait for messages. */
function exitCodeFor(error: unknown): number {
  if (isRefusal(error, "AcknowledgeJobNotFound")) return EXIT.done;
  if (isRefusal(error, "RunnerNotFound")) {
    terminal.writeError("The runner no longer exists on the server. Cleaning up local configuration.");
    return EXIT.done;
  }
  if (!isRefusal(error, "RunnerVersionTooOld")) return fail(error, EXIT.retry);
  return fail(
    error,
    isTrue(process.env.ACTIONS_RUNNER_RETURN_VERSION_DEPRECATED_EXIT_CODE) ? EXIT.deprecated : EXIT.fatal,
  );
}

/** The real runner drops its poll whenever it turns busy or idle, and logs that as an error even in a good job. */
function logDroppedPoll(): void {
  diagnostics.error("BrokerServer", "Catch exception during request");
  diagnostics.error("BrokerServer", new Error("The operation was canceled."));
}

async function work(job: JobMessage, link: Link, { name: runnerName, workFolder }: Identity): Promise<number> {
  logDroppedPoll();
  terminal.announce(`Running job: ${job.jobDisplayName}`);
  const dispatcher = new Dispatcher({ job, root, runnerName, workFolder }, diagnostics);
  if (shutdown.signal.aborted) dispatcher.stop("shutdown");
  shutdown.signal.addEventListener("abort", () => dispatcher.stop("shutdown"));
  let exitCode: number | undefined;
  link
    .watch((timeoutMs) => dispatcher.stop("cancel", timeoutMs))
    .catch((error) => {
      exitCode = exitCodeFor(error);
      dispatcher.stop("cancel");
    });
  const result = await dispatcher.finish(link, terminal);
  logDroppedPoll();
  return (
    exitCode ?? (isTrue(process.env.ACTIONS_RUNNER_RETURN_JOB_RESULT_FOR_HOSTED) ? WORKER_EXIT[result] : EXIT.done)
  );
}

async function main(): Promise<number> {
  if (process.argv.includes("--version")) {
    console.log(version);
    return EXIT.done;
  }
  const config = takeJitConfig();
  if (!config) return fail(new Error("Not configured. Run config.(sh/cmd) to configure the runner."), EXIT.fatal);
  let jit: ReturnType<typeof decodeJit>;
  try {
    jit = decodeJit(config);
    for (const [name, content] of Object.entries(jit.files)) writeFileSync(join(root, name), content);
  } catch (error) {
    diagnostics.error("Runner", error);
    terminal.writeError((error as Error).message);
    return EXIT.fatal;
  }

  const link = await connectPatiently(config);
  if (typeof link === "number") return link;
  terminal.write(`Current runner version: '${version}'`);
  terminal.announce("Listening for Jobs");
  let exitCode = EXIT.done;
  /** The registration has had its job, or is gone. */
  let isSpent: boolean;
  try {
    const job = await link.waitForJob(shutdown.signal);
    isSpent = job !== undefined;
    if (job) exitCode = await work(job, link, jit.identity);
  } catch (error) {
    exitCode = exitCodeFor(error);
    isSpent = exitCode === EXIT.done;
  }
  await link.close();
  if (isSpent) {
    for (const name of Object.keys(jit.files)) rmSync(join(root, name), { force: true });
    console.log("√ Removed .credentials\n√ Removed .runner");
  }
  return exitCode;
}

process.title = "Runner.Listener";
process.on("SIGINT", () => shutdown.abort());
process.on("SIGTERM", () => {
  shutdown.abort();
  setTimeout(() => process.exit(EXIT.done), SIGTERM_LIMIT_MS);
});
shutdown.signal.addEventListener("abort", () => terminal.write("Exiting..."));

void main()
  .catch((error) => fail(error, EXIT.retry))
  .then((exitCode) => process.stdout.write("", () => process.exit(exitCode)));
