import { Refusal } from "../../shared/runtime/errors.ts";
import { MARKER_ENV } from "./dispatcher-script.ts";

export interface Step {
  marker: string;
  argv: string[];
  /** Later entries win. */
  env: [string, string][];
  /** Newest first. */
  prependPath: string[];
  workingDirectory: string;
}

const quote = (text: string) => `'${text.replaceAll("'", "'\\''")}'`;

/** Names that some shell keeps for itself, or rewrites. */
const SHELL_OWN =
  /^(_|PWD|OLDPWD|IFS|OPTIND|OPTERR|PPID|E?UID|GROUPS|S?RANDOM|SECONDS|LINENO|SHLVL|SHELLOPTS|BASH(OPTS|PID|_[A-Z0]+)?|EPOCH\w+|FUNCNAME|HISTCMD|DIRSTACK|PIPESTATUS|PS[1-4])$/;
const isExportable = (name: string) => /^[A-Za-z_]\w*$/.test(name) && (name === "BASH_ENV" || !SHELL_OWN.test(name));

export const isRunnersNode = (file: string): boolean => /^\/__e\/[\w-]+\/bin\/node$/.test(file);

/**
 * The script that a lane sources to become the step. A shell cannot export a name such as `INPUT_FETCH-DEPTH`, so those
 * go through `env`; for a JavaScript action, whose image need not have `env`, through a module at `preloadPath`.
 */
export function stepScript(step: Step, preloadPath: string): { script: string; preload?: string } {
  const env = [...new Map(step.env)].filter(([name]) => name !== MARKER_ENV);
  const bad = env.find(([name, value]) => name === "" || name.includes("=") || `${name}${value}`.includes("\0"));
  if (bad)
    throw new Refusal(
      `the variable ${JSON.stringify(bad[0])} cannot be set: a name cannot hold "=", and nothing can hold a NUL byte`,
    );
  if (step.argv.some((word) => word.includes("\0"))) throw new Refusal("an argument of the step holds a NUL byte");
  const odd = env.filter(([name]) => !isExportable(name));
  const [file = "", ...args] = step.argv;
  const preloads = odd.length > 0 && isRunnersNode(file);
  const lines = [
    `cd -- ${quote(step.workingDirectory)} || exit 126`,
    ...(odd.length > 0 && !preloads
      ? [
          `berth_env=$(command -v env) || { echo ${quote(`Berth: the image needs the program env to set the variable ${odd[0]?.[0]}`)} >&2; exit 126; }`,
          `set -- "$berth_env" -- ${odd.map(([name, value]) => quote(`${name}=${value}`)).join(" ")}`,
        ]
      : ["set --"]),
    `export ${[[MARKER_ENV, step.marker], ...env.filter(([name]) => isExportable(name))].map(([name, value = ""]) => `${name}=${quote(value)}`).join(" ")}`,
    ...(step.prependPath.length > 0 ? [`export PATH=${quote(step.prependPath.join(":"))}:"$PATH"`] : []),
    `exec "$@" ${(preloads ? [file, "--require", preloadPath, ...args] : step.argv).map(quote).join(" ")}`,
  ];
  const preload = `for (const [name, value] of ${JSON.stringify(odd)}) process.env[name] = value;\nprocess.execArgv.splice(0, 2);\n`;
  return { script: `${lines.join("\n")}\n`, preload: preloads ? preload : undefined };
}
