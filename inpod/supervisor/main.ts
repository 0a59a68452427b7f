// The runner container's main process. Its arguments are the runner's command. It runs on the image's own Node 20, so
// it must use nothing newer.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { childController } from "../../shared/runtime/abort.ts";
import { FILE, SUPERVISION_ENV, type Supervision } from "../../shared/protocol/supervision.ts";
import { SOCKET_ENV } from "../hook/frames.ts";
import { serveHook } from "../hook/server.ts";
import { startRunnerProcess } from "../runner/process.ts";
import { supervise } from "./supervise.ts";

const SYSTEM_BUNDLES = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"];
const TERMINATION_LOG = "/dev/termination-log";

const { [SUPERVISION_ENV]: settings = "", ...inherited } = process.env;
const supervision: Supervision = JSON.parse(settings);
const { directory, home } = supervision;
const say = (line: string) => console.log(`berth: ${line}`);

/** The runner, Node, git and curl each look elsewhere. All but Node would drop the public roots for a file of their own. */
function trustEnv(): Record<string, string> {
  const [ca, bundle] = [join(directory, FILE.githubCa), join(tmpdir(), "berth-ca-bundle.crt")];
  const system = SYSTEM_BUNDLES.find((path) => existsSync(path));
  writeFileSync(bundle, `${system ? readFileSync(system, "utf8") : ""}\n${readFileSync(ca, "utf8")}`);
  return { NODE_EXTRA_CA_CERTS: ca, SSL_CERT_FILE: bundle, GIT_SSL_CAINFO: bundle, CURL_CA_BUNDLE: bundle };
}

const socket = join(tmpdir(), `berth-hook-${process.pid}.sock`);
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
    startRunner({ jitConfig, env: given }, onStage) {
      const env = {
        ...given,
        ...(supervision.githubCa && trustEnv()),
        ...inherited,
        ...(supervision.containerHook && {
          ACTIONS_RUNNER_CONTAINER_HOOKS: join(directory, FILE.hook),
          [SOCKET_ENV]: socket,
        }),
        ACTIONS_RUNNER_INPUT_JITCONFIG: jitConfig,
        ACTIONS_RUNNER_RETURN_VERSION_DEPRECATED_EXIT_CODE: "1",
        RUNNER_MANUALLY_TRAP_SIG: "1",
      };
      return startRunnerProcess(process.argv.slice(2), env, onStage);
    },
  },
  childController().signal,
);

if (supervision.containerHook) {
  // The job's image may run as any user, and must be able to write what the runner creates.
  process.umask(0);
  serveHook(socket, home, supervisor.agent);
}
process.on("SIGTERM", () => supervisor.terminate());

void supervisor.ended.then(({ code, message }) => {
  if (message) say(message);
  if (existsSync(TERMINATION_LOG)) writeFileSync(TERMINATION_LOG, message);
  process.exit(code);
});
