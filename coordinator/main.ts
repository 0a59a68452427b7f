import { once } from "node:events";
import { join } from "node:path";
import { Command } from "commander";
import { Kube } from "../shared/kube/client.ts";
import { type ProgramFlags, programBasics, withProgramFlags } from "../shared/runtime/program.ts";
import { PORT } from "../shared/config/release.ts";
import { childController } from "../shared/runtime/abort.ts";
import { pause, SECOND } from "../shared/runtime/time.ts";
import { Metrics } from "./report/metrics.ts";
import { readPrograms } from "./platform/programs.ts";
import { startCoordinator } from "./start.ts";
import { drain } from "../shared/uninstall/drain.ts";

const program = new Command("berth-coordinator");
const { signal } = childController();

withProgramFlags(
  program.command("serve").description("take jobs from GitHub, and launch berths for them through the agents"),
)
  .requiredOption("--identity <name>", "this replica's pod name")
  .action(async (flags: ProgramFlags & { identity: string }) => {
    const { identity, host } = flags;
    const metrics = new Metrics();
    metrics.includeProcess();
    const starting = startCoordinator(
      {
        ...programBasics(flags),
        identity,
        metrics,
        clock: Date.now,
        programs: readPrograms(join(import.meta.dirname, "inpod")),
        health: { host, port: PORT.health },
        listen: { link: { host, port: PORT.link }, status: { host: host ?? "127.0.0.1", port: PORT.status } },
      },
      signal,
    );
    await once(process, "SIGTERM");
    await Promise.race([starting.then((coordinator) => coordinator.stop()), pause(5 * SECOND)]);
    process.exit(0);
  });

withProgramFlags(program.command("drain").description("the uninstall hook: wait for jobs, then delete the scale sets"))
  .requiredOption("--wait-seconds <seconds>", "how long to wait for running jobs", Number)
  .action(async (flags: ProgramFlags & { waitSeconds: number }) => {
    const { release, access, log } = programBasics(flags);
    const drainer = { kube: new Kube(access, signal), signal };
    for (const item of await drain(drainer, release, flags.waitSeconds * SECOND, (line) => log.info(line))) {
      log.error(`could not remove ${item}`);
    }
    // A failed hook would stop the uninstall, and leave far more behind.
    process.exit(0);
  });

await program.parseAsync();
