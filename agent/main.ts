import { once } from "node:events";
import { readFileSync } from "node:fs";
import { Command } from "commander";
import { type ProgramFlags, programBasics, withProgramFlags } from "../shared/runtime/program.ts";
import { namesOf, PORT } from "../shared/config/release.ts";
import { childController } from "../shared/runtime/abort.ts";
import { pause, SECOND } from "../shared/runtime/time.ts";
import { measureLoad } from "./node/load.ts";
import { startAgent } from "./start.ts";

const flags = withProgramFlags(new Command("berth-agent").description("run Berth's pods on this node"))
  .requiredOption("--node <name>", "this node")
  .requiredOption("--token-file <path>", "a projected token for the coordinator")
  .option("--coordinator <host:port>", "where the coordinator listens, if not at its Service")
  .parse()
  .opts<ProgramFlags & { node: string; tokenFile: string; coordinator?: string }>();

const basics = programBasics(flags);
const starting = startAgent(
  {
    ...basics,
    nodeName: flags.node,
    coordinator: {
      address: flags.coordinator ?? `${namesOf(basics.release).coordinatorService}:${PORT.link}`,
      token: () => readFileSync(flags.tokenFile, "utf8"),
    },
    listen: { link: { host: flags.host, port: PORT.link }, health: { host: flags.host, port: PORT.health } },
    platform: {
      os: process.platform === "win32" ? "windows" : process.platform,
      arch: process.arch === "x64" ? "amd64" : process.arch,
    },
    measureLoad,
  },
  childController().signal,
);
await once(process, "SIGTERM");
await (await Promise.race([starting, pause(SECOND)]))?.stop();
process.exit(0);
