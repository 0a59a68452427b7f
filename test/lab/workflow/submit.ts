// `lab submit`: runs a workflow file at a GitHub stand-in, through its control API.
import { addAbortListener } from "node:events";
import { basename, resolve } from "node:path";
import { createInterface } from "node:readline";
import { PassThrough } from "node:stream";
import { parseArgs } from "node:util";
import { readText } from "../../../cli/values/read.ts";
import { messageOf } from "../../../shared/runtime/errors.ts";
import type { Control } from "../github/control.ts";
import type { JobSpec } from "../github/index.ts";
import { Masker } from "../runner/masker.ts";
import { until } from "../until.ts";
import { eventFor } from "./event.ts";
import { parseWorkflow } from "./read.ts";
import { type Ending, runWorkflow } from "./run.ts";

export interface Surroundings {
  control: Control;
  /** The stand-in's URL as jobs see it, in `github.server_url`. */
  serverUrl: string;
  print(line: string): void;
  interrupt: AbortSignal;
}

const USAGE =
  "lab submit WORKFLOW [--secret NAME=VALUE]... [--var NAME=VALUE]... [--input NAME=VALUE]... [--repository DIR]";
/** A pool that was just installed needs a moment to register. */
const POOL_WAIT_MS = 10_000;

function splitArguments(args: string[]) {
  const pairs = { type: "string", multiple: true } as const;
  const options = { secret: pairs, var: pairs, input: pairs, repository: { type: "string" } } as const;
  try {
    return parseArgs({ args, options, allowPositionals: true });
  } catch {
    throw new Error(`an option is unknown or lacks its value. Usage: ${USAGE}`);
  }
}

/** No error quotes an argument, since a mistyped one may be a secret. */
function parseArguments(args: string[]) {
  const { values, positionals } = splitArguments(args);
  function named(option: "secret" | "var" | "input"): Record<string, string> {
    const entries = (values[option] ?? []).map((pair) => {
      const [, name, value] = /^([A-Za-z_][\w-]*)=(.*)$/s.exec(pair) ?? [];
      if (!name) throw new Error(`--${option} takes NAME=VALUE, where NAME has only letters, digits, _ and -`);
      return [name, value];
    });
    return Object.fromEntries(entries);
  }
  const [file, ...others] = positionals;
  if (!file || others.length > 0)
    throw new Error(`expected one workflow file; quote a value that has spaces. Usage: ${USAGE}`);
  return { file, secrets: named("secret"), vars: named("var"), inputs: named("input"), checkout: values.repository };
}

async function awaitPool(control: Control, labels: string[]): Promise<void> {
  const serves = (set: { labels: string[] }) =>
    labels.every((label) => set.labels.some((own) => own.toLowerCase() === label.toLowerCase()));
  const served = async () => (await control.call("state")).scaleSets.some(serves);
  await until("a pool has the labels", served, POOL_WAIT_MS).catch(() => {
    throw new Error(`no pool serves runs-on: ${labels.join(", ")}`);
  });
}

async function execute(
  control: Control,
  spec: JobSpec,
  cancel: AbortSignal,
  print: Surroundings["print"],
): Promise<Ending> {
  await awaitPool(control, spec.labels);
  const [{ id }] = await control.call("queue", [spec]);
  // If the stand-in is gone, `follow` says so.
  addAbortListener(cancel, () => void control.call("cancel", id).catch(() => {}));
  const log = new PassThrough();
  const lines = createInterface({ input: log }).on("line", (line) => print(`[${spec.name}] ${line}`));
  const printed = new Promise((done) => lines.on("close", done));
  const { result, outputs, runnerName } = await control.follow(id, (piece) => log.write(piece));
  log.end();
  await printed;
  return { result: result ?? "failed", outputs, runnerName };
}

/** The repository that the run belongs to, and what the `github` context says of its commit. */
async function publish(control: Control, checkout: string | undefined) {
  if (checkout === undefined) return { repository: "acme/shop", ref: "refs/heads/main" };
  const folder = resolve(checkout);
  const repository = `acme/${basename(folder).replace(/[^\w.-]+/g, "-")}`;
  return { repository, ...(await control.call("addRepository", repository, folder)) };
}

/** True if the workflow succeeded. Neither what it prints nor what it throws holds a secret. */
export async function submit(
  args: string[],
  { control, serverUrl, interrupt, ...surroundings }: Surroundings,
): Promise<boolean> {
  const { file, secrets, vars, inputs, checkout } = parseArguments(args);
  // The runner masks a job's log, but a secret may also be a name in the command's own lines.
  const masker = new Masker();
  for (const secret of Object.values(secrets)) masker.add(secret);
  const print = (line: string) => surroundings.print(masker.mask(line));
  try {
    const workflow = await parseWorkflow(await readText(file));
    const event = eventFor(workflow, inputs);
    const { repository, ...head } = await publish(control, checkout);
    const github = { ...head, ref_name: head.ref.replace("refs/heads/", ""), server_url: serverUrl };
    const run = { id: Date.now(), workflow, event, repository, github, secrets, vars };
    return await runWorkflow(
      run,
      { print, execute: (spec, cancel) => execute(control, spec, cancel, print) },
      interrupt,
    );
  } catch (error) {
    throw new Error(masker.mask(messageOf(error)));
  }
}
