import { type Command, Option } from "commander";
import { messageOf } from "./errors.ts";
import { inClusterAccess, type KubeAccess, SERVICE_ACCOUNT_DIR } from "../kube/access.ts";
import { createLogger, type Logger } from "./log.ts";
import type { Release } from "../config/release.ts";

/** The flags that the chart gives to each of our programs. */
export interface ProgramFlags {
  release: string;
  namespace: string;
  jobNamespace: string;
  logLevel: string;
  serviceAccountDir: string;
  host?: string;
}

export function withProgramFlags(command: Command): Command {
  return command
    .requiredOption("--release <name>", "the Helm release")
    .requiredOption("--namespace <name>", "the release's namespace")
    .requiredOption("--job-namespace <name>", "where job pods run")
    .addOption(new Option("--log-level <level>").choices(["debug", "info", "warn", "error"]).default("info"))
    .option("--service-account-dir <path>", "holds token and ca.crt", SERVICE_ACCOUNT_DIR)
    .option("--host <address>", "listen on this address only");
}

export function programBasics(flags: ProgramFlags): { release: Release; access: KubeAccess; log: Logger } {
  const log = createLogger(flags.logLevel);
  // The default report would print the error's properties, which for HTTP errors include tokens.
  process.on("uncaughtException", (error) => {
    log.fatal({ stack: error.stack }, messageOf(error));
    process.exit(1);
  });
  return {
    log,
    release: { name: flags.release, namespace: flags.namespace, jobNamespace: flags.jobNamespace },
    access: inClusterAccess(process.env, flags.serviceAccountDir),
  };
}
