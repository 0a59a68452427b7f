import { Refusal } from "../../shared/runtime/errors.ts";
import { MARKER_ENV } from "./dispatcher-script.ts";

export interface Step {
  marker: string;
  argv: string[];
  /** Later entries win. */
  env: [string, string][];
  /** Variables that apply only where neither `env` nor the container sets them. */
  defaultEnv: [string, string][];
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

/** Lines that set `"$@"` to the words before the step's command: `env` with these variables, or nothing. */
function commandPrefix(variables: [string, string][]): string[] {
  const [first] = variables;
  if (!first) return ["set --"];
  const complaint = quote(`Berth: the image needs the program env to set the variable ${first[0]}`);
  return [
    `berth_env=$(command -v env) || { echo ${complaint} >&2; exit 126; }`,
    `set -- "$berth_env" -- ${variables.map(([name, value]) => quote(`${name}=${value}`)).join(" ")}`,
  ];
}

/** Sets the variables in Node, and hides its own `--require` from the processes that the action forks. */
function preloadModule(variables: [string, string][]): string {
  return `for (const [name, value] of ${JSON.stringify(variables)}) process.env[name] = value;
process.execArgv.splice(0, 2);
`;
}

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
  const exportable = env.filter(([name]) => isExportable(name));
  const unexportable = env.filter(([name]) => !isExportable(name));
  const [file = "", ...args] = step.argv;
  const preloads = unexportable.length > 0 && isRunnersNode(file);
  const argv = preloads ? [file, "--require", preloadPath, ...args] : step.argv;
  const lines = [
    `cd -- ${quote(step.workingDirectory)} || exit 126`,
    ...commandPrefix(preloads ? [] : unexportable),
    ...step.defaultEnv.map(([name, value]) => `[ -n "\${${name}+set}" ] || export ${name}=${quote(value)}`),
    `export ${MARKER_ENV}=${quote(step.marker)} ${exportable.map(([name, value]) => `${name}=${quote(value)}`).join(" ")}`,
    ...(step.prependPath.length > 0 ? [`export PATH=${quote(step.prependPath.join(":"))}:"$PATH"`] : []),
    `exec "$@" ${argv.map(quote).join(" ")}`,
  ];
  return { script: `${lines.join("\n")}\n`, preload: preloads ? preloadModule(unexportable) : undefined };
}
