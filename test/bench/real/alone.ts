// The runner by itself on this machine, with no pod: the floor of a whole job.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ROOT } from "../../lab/admin.ts";

/** The official image's variables. */
const IMAGE_ENV = { RUNNER_MANUALLY_TRAP_SIG: "1", ACTIONS_RUNNER_PRINT_LOG_TO_STDOUT: "1", ImageOS: "ubuntu24" };

export class RunnerAlone {
  readonly #home = mkdtempSync(join(tmpdir(), "berth-runner-"));

  /** Works on a copy of the unpacked runner in `directory`. */
  constructor(directory: string) {
    cpSync(directory, this.#home, { recursive: true, verbatimSymlinks: true });
    const externals = join(this.#home, "externals");
    if (!existsSync(externals)) symlinkSync(join(ROOT, ".toolchain/externals"), externals);
    process.once("exit", () => rmSync(this.#home, { recursive: true }));
  }

  /** Resolves when the runner has done its job, and what it wrote is gone. */
  async run(jitConfig: string): Promise<void> {
    const env = {
      ...IMAGE_ENV,
      PATH: "/usr/local/bin:/usr/bin:/bin",
      HOME: this.#home,
      RUNNER_ALLOW_RUNASROOT: "1",
      ACTIONS_RUNNER_INPUT_JITCONFIG: jitConfig,
    };
    await once(spawn(join(this.#home, "run.sh"), { env, stdio: "ignore" }), "exit");
    for (const folder of ["_work", "_diag"]) rmSync(join(this.#home, folder), { recursive: true, force: true });
  }
}
