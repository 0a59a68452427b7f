import { writeFileSync } from "node:fs";
import { join } from "node:path";

const SETTINGS = {
  // The worker blocks two pool threads on each child's output, and .NET adds one only every half second.
  "System.Threading.ThreadPool.MinThreads": 32,
  // Profiling its own code costs a process of one job more than it gains.
  "System.Runtime.TieredPGO": false,
};

/**
 * Gives the listener and the worker .NET settings that suit one short job. Variables would be inherited by the job's own
 * .NET programs, so the settings go into the optional `runtimeconfig.dev.json` beside each program. The runner's own
 * settings take precedence over that file.
 */
export function tuneRunner(home: string): void {
  const text = JSON.stringify({ runtimeOptions: { configProperties: SETTINGS } });
  for (const program of ["Runner.Listener", "Runner.Worker"]) {
    try {
      writeFileSync(join(home, "bin", `${program}.runtimeconfig.dev.json`), text, { flag: "wx" });
    } catch {
      // The image has a file of its own there, or its folder is read-only. The runner then starts as it always does.
    }
  }
}
