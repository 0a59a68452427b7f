#!/usr/bin/env node
import { enableCompileCache } from "node:module";
import { Command, InvalidArgumentError, Option } from "commander";
import manifest from "../package.json" with { type: "json" };
import { messageOf } from "../shared/runtime/errors.ts";
import type { Flags } from "./flags.ts";
import { print } from "./terminal.ts";

// Each command is loaded when it runs, so that none pays for another's libraries.
enableCompileCache();

const wholeNumber = (most: number) => (text: string) => {
  if (!/^\d+$/.test(text) || Number(text) > most) throw new InvalidArgumentError(`Give a whole number up to ${most}.`);
  return Number(text);
};

const program = new Command("berth")
  .description(manifest.description)
  .version(manifest.version)
  .option("--kubeconfig <file>", "the kubeconfig, in place of $KUBECONFIG or ~/.kube/config")
  .option("--context <name>", "the kubeconfig's context")
  .option("-n, --namespace <name>", "the release's namespace (default: look in all)")
  .option("--release <name>", "the Helm release, if there are several")
  .addOption(new Option("-o, --output <format>", "the output's format").choices(["json", "wide"]))
  .configureHelp({ showGlobalOptions: true });
const flags = () => program.opts<Flags>();

program
  .command("status")
  .description("show pools, problems and nodes")
  .option("-w, --watch", "keep showing them")
  .action(async ({ watch = false }: { watch?: boolean }) => (await import("./commands/status.ts")).run(flags(), watch));

program
  .command("why")
  .description("say why jobs wait or failed, and what to change")
  .argument("<pool-or-run-url>", "a pool's name, or the address of a workflow run or of one of its jobs")
  .action(async (subject: string) => (await import("./commands/why.ts")).run(flags(), subject));

program
  .command("doctor")
  .description("check the installation; exits with 1 if a check fails")
  .action(async () => (await import("./commands/doctor.ts")).run(flags()));

program
  .command("dashboard")
  .description("open the status page")
  .option("--port <number>", "the local port (default: a free one)", wholeNumber(65_535))
  .option("--no-open", "only print the address")
  .action(async (own: { port?: number; open: boolean }) => (await import("./commands/dashboard.ts")).run(flags(), own));

program
  .command("drain")
  .description("stop all pools, wait for running jobs, end the rest, and delete the scale sets")
  .option(
    "--wait <seconds>",
    "how long to wait for running jobs (default: uninstall.waitSeconds)",
    wholeNumber(604_800),
  )
  .addOption(new Option("--cancel", "resume the pools").conflicts("wait"))
  .action(async (own: { wait?: number; cancel?: boolean }) => (await import("./commands/drain.ts")).run(flags(), own));

program
  .command("validate")
  .description("check Helm values, without a cluster")
  .argument("<values...>", "files, merged as Helm merges them; - is standard input")
  .action(async (files: string[]) => (await import("./commands/validate.ts")).run(flags(), files));

program
  .command("import-arc")
  .description("turn ARC's values into Berth's, and name on stderr what is not carried over")
  .argument("<file...>", "scale set values as FILE or NAME=FILE, hook template ConfigMaps, controller values")
  .option("--name <pool>", "the pool's name, if there is one scale set")
  .action(async (files: string[], { name }: { name?: string }) =>
    (await import("./commands/import-arc.ts")).run(flags(), files, name),
  );

// EPIPE means that the reader of our output has exited, as `head` does, which is no failure.
process.stdout.on("error", (error: NodeJS.ErrnoException) => process.exit(error.code === "EPIPE" ? 0 : 1));

try {
  await program.parseAsync();
} catch (error) {
  print([`berth: ${messageOf(error)}`], process.stderr);
  process.exitCode = 1;
}
// Idle connections would keep the process alive; the empty writes wait for what is still queued for a pipe.
process.stderr.write("", () => process.stdout.write("", () => process.exit()));
