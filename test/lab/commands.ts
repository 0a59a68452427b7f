// The parts of `lab` that are not shell: check [VALUES], install [VALUES] and submit WORKFLOW.
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { PassThrough } from "node:stream";
import { parse } from "yaml";
import { checkValues, describeMistake } from "../../shared/config/parse.ts";
import { messageOf } from "../../shared/runtime/errors.ts";
import { merge } from "../../shared/runtime/merge.ts";
import { Admin } from "./admin.ts";
import { Control } from "./github/control.ts";
import { LabRelease, labValues } from "./release.ts";
import { until } from "./until.ts";
import { readWorkflow } from "./workflow.ts";

const GITHUB = "http://10.77.0.1:8000";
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

async function install(file: string | undefined): Promise<boolean> {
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
  return true;
}

async function submit(file = ""): Promise<boolean> {
  const [specs, control] = [await readWorkflow(file), new Control(GITHUB)];
  for (const { labels, key } of specs) {
    const has = (set: { labels: string[] }) =>
      labels.every((label) => set.labels.some((own) => own.toLowerCase() === label.toLowerCase()));
    await until("a pool has the labels", async () => (await control.call("state")).scaleSets.some(has), 10_000).catch(
      () => {
        throw new Error(`no pool serves the job ${key}, which has runs-on: ${labels.join(", ")}`);
      },
    );
  }
  const jobs = await control.call("queue", specs);
  for (const signal of ["SIGINT", "SIGTERM"]) {
    process.once(
      signal,
      () => void Promise.all(jobs.map(({ id }) => control.call("cancel", id))).finally(() => process.exit(130)),
    );
  }
  const passed = jobs.map(async ({ id, name }, index) => {
    const text = new PassThrough();
    const printing = (async () => {
      for await (const line of createInterface({ input: text })) console.log(`[${name}] ${line}`);
    })();
    const { result, runnerName } = await control.follow(id, (piece) => text.write(piece));
    text.end();
    await printing;
    console.log(`${name}: ${result} on ${runnerName}`);
    return result === "succeeded" || specs[index]?.continueOnError === true;
  });
  return (await Promise.all(passed)).every(Boolean);
}

const [command, file] = process.argv.slice(2);
try {
  const ok = command === "check" ? valuesFrom(file) : await (command === "install" ? install : submit)(file);
  process.stdout.write("", () => process.exit(ok ? 0 : 1));
} catch (error) {
  console.error(`lab: ${messageOf(error)}`);
  process.exit(1);
}
