// The parts of `lab` that are not shell: check [VALUES], install [VALUES] and submit ARGUMENTS.
import { readFileSync } from "node:fs";
import { parse } from "yaml";
import { checkValues, describeMistake } from "../../shared/config/parse.ts";
import { messageOf } from "../../shared/runtime/errors.ts";
import { merge } from "../../shared/runtime/merge.ts";
import { Admin } from "./admin.ts";
import { Control } from "./github/control.ts";
import { LabRelease, labValues } from "./release.ts";
import { until } from "./until.ts";
import { submit } from "./workflow/submit.ts";

const GITHUB = "http://10.77.0.1:8000";
/** actions/upload-artifact refuses a host that it takes for GHES. Only the lab's own DNS gives this name that address. */
const SERVER_URL = "http://lab.ghe.com:8000";
const small = { requests: { cpu: "200m", memory: "256Mi" } };

function valuesFrom(file: string | undefined) {
  const given = file === undefined ? {} : (parse(new TextDecoder().decode(readFileSync(file)), { merge: true }) ?? {});
  const values = merge<any>({ pools: { plain: {}, containers: { mode: "kubernetes" } } }, given);
  // Small berths, so that a small machine runs several jobs at once; unless the file sizes the pool itself.
  if (!given.pools?.plain && values.pools?.plain) values.pools.plain = { runner: { resources: small } };
  if (!given.pools?.containers && values.pools?.containers) values.pools.containers.workflow = { resources: small };
  const { mistakes } = checkValues(labValues(GITHUB, values));
  if (mistakes) throw new Error(`${file} is refused:\n${mistakes.map(describeMistake).join("\n")}`);
  return values;
}

async function install(file: string | undefined): Promise<void> {
  const values = valuesFrom(file);
  const release = new LabRelease(new Admin(process.env.LAB ?? ""), GITHUB);
  const control = new Control(GITHUB);
  await until("the GitHub stand-in answers", () => control.call("state"));
  await release.prepare();
  await release.helm(values, "--wait");
  const names = Object.keys(labValues(GITHUB, values).pools);
  const served = async () =>
    (await control.call("state")).scaleSets.filter(({ session }) => session).length >= names.length;
  await until("every pool is served", served, 15_000).catch(() =>
    console.error("Not every pool is served; see: lab run berth status"),
  );
  console.log(`The lab is up, with the pools ${names.join(", ")}.`);
}

function submitWorkflow(args: string[]): Promise<boolean> {
  const interrupt = new AbortController();
  // A second signal ends the command at once.
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => interrupt.abort());
  const control = new Control(GITHUB);
  return submit(args, { control, serverUrl: SERVER_URL, print: console.log, interrupt: interrupt.signal });
}

const [command, ...args] = process.argv.slice(2);
try {
  if (command === "check") valuesFrom(args[0]);
  if (command === "install") await install(args[0]);
  const failed = command === "submit" && !(await submitWorkflow(args));
  process.stdout.write("", () => process.exit(failed ? 1 : 0));
} catch (error) {
  console.error(`lab: ${messageOf(error)}`);
  process.exit(1);
}
