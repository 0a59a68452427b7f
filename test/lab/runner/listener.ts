// Runner.Listener: connects with a JIT config, does one job and exits. Bundled by install.ts; runs under Node 20.
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { decodeJit } from "./jit.ts";
import { connect, type Link, type LinkEnding, LinkError } from "./link.ts";
import { type JobMessage, type Result, RUNNER_VERSION } from "./protocol.ts";
import { isTrue, Worker } from "./worker.ts";

const EXIT = { done: 0, fatal: 1, retry: 2, conflict: 5, deprecated: 7 };
const RESULTS = {
  succeeded: { word: "Succeeded", exitCode: 100 },
  failed: { word: "Failed", exitCode: 102 },
  canceled: { word: "Canceled", exitCode: 103 },
};
const SIGTERM_LIMIT_MS = 30_000;

const root = resolve(dirname(process.argv[1]!), "..");
const shutdown = new AbortController();

const announce = (text: string) => console.log(`${new Date().toISOString().slice(0, 19).replace("T", " ")}Z: ${text}`);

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

/** Retries for as long as GitHub cannot be reached. Gives undefined after a shutdown. */
async function connectPatiently(config: string, version: string): Promise<Link | undefined> {
  while (!shutdown.signal.aborted) {
    try {
      return await connect(config, { version });
    } catch (error) {
      if (!(error instanceof LinkError) || error.reason !== "lost") throw error;
      announce(`Runner connect error: ${error.message}. Retrying until reconnected.`);
      const seconds = Number(process.env.LAB_RUNNER_RETRY_SECONDS ?? 30);
      await sleep(seconds * 1000, undefined, { signal: shutdown.signal }).catch(() => {});
    }
  }
  return undefined;
}

async function work(job: JobMessage, link: Link): Promise<Result> {
  const worker = new Worker(job, link, root);
  if (shutdown.signal.aborted) worker.shutDown();
  shutdown.signal.addEventListener("abort", () => worker.shutDown());
  if (!job.simulate) return worker.run();
  const signal = AbortSignal.any([shutdown.signal, link.cancelled]);
  const result = job.simulate.result ?? "succeeded";
  return sleep(job.simulate.ms, result, { signal }).catch(() => (shutdown.signal.aborted ? "failed" : "canceled"));
}

function exitCodeFor(reason: LinkEnding["reason"], version: string): number {
  switch (reason) {
    case "invalid_client":
      console.error("Failed to create a session. The runner registration has been deleted from the server.");
      return EXIT.fatal;
    case "conflict":
      console.error("A session for this runner already exists.");
      return EXIT.conflict;
    case "deprecated":
      console.error(`Runner version v${version} is deprecated and cannot receive messages.`);
      return isTrue(process.env.ACTIONS_RUNNER_RETURN_VERSION_DEPRECATED_EXIT_CODE) ? EXIT.deprecated : EXIT.fatal;
    case "lost":
      console.error("The connection to GitHub was lost.");
      return EXIT.retry;
    case "removed":
      console.error("The runner no longer exists on the server. Cleaning up local configuration.");
      return EXIT.done;
    default:
      return EXIT.done;
  }
}

async function main(): Promise<number> {
  loadDotEnv();
  const version = process.env.LAB_RUNNER_VERSION || RUNNER_VERSION;
  if (process.argv.includes("--version")) {
    console.log(version);
    return EXIT.done;
  }
  const config = takeJitConfig();
  let files: Record<string, string>;
  try {
    ({ files } = decodeJit(config));
    for (const [name, content] of Object.entries(files)) writeFileSync(join(root, name), content);
  } catch (error) {
    console.error(config ? `The JIT config cannot be used: ${(error as Error).message}` : "Not configured.");
    return EXIT.fatal;
  }

  let link: Link | undefined;
  try {
    link = await connectPatiently(config, version);
  } catch (error) {
    if (error instanceof LinkError) return exitCodeFor(error.reason, version);
    throw error;
  }
  if (!link) return EXIT.done;
  console.log(`\n√ Connected to GitHub\n\nCurrent runner version: '${version}'`);
  announce("Listening for Jobs");
  void link.ended.then((ending) => ending.reason === "crash" && process.exit(ending.exitCode));

  const leave = () => void link.disconnect();
  if (shutdown.signal.aborted) leave();
  shutdown.signal.addEventListener("abort", leave);
  const job = await link.waitForJob();
  shutdown.signal.removeEventListener("abort", leave);

  let result: Result | undefined;
  if (job) {
    announce(`Running job: ${job.name}`);
    result = await work(job, link);
    await link.complete(result);
    announce(`Job ${job.name} completed with result: ${RESULTS[result].word}`);
  }
  const { reason } = await link.ended;
  if (job || reason === "removed" || reason === "dismissed") {
    for (const name of Object.keys(files)) rmSync(join(root, name), { force: true });
  }
  if (result && isTrue(process.env.ACTIONS_RUNNER_RETURN_JOB_RESULT_FOR_HOSTED)) return RESULTS[result].exitCode;
  return job && reason === "lost" ? EXIT.done : exitCodeFor(reason, version);
}

process.on("SIGINT", () => shutdown.abort());
process.on("SIGTERM", () => {
  shutdown.abort();
  setTimeout(() => process.exit(EXIT.done), SIGTERM_LIMIT_MS);
});
shutdown.signal.addEventListener("abort", () => console.log("Exiting..."));

main().then(
  (exitCode) => process.exit(exitCode),
  (error) => {
    console.error(error);
    process.exit(EXIT.retry);
  },
);
