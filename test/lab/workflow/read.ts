// Reads a workflow file. What GitHub would refuse, or the lab cannot do, is refused with its file and line.
import { basename, extname } from "node:path";
import { isNode, LineCounter, parseDocument } from "yaml";
import { type Fault, findFaults } from "./parser.ts";

/** YAML that GitHub's schema has passed, with its expressions still in it. */
export type Definition = Record<string, any>;
type Path = (string | number)[];

export interface Workflow {
  name: string;
  root: Definition;
  jobs: Record<string, Definition>;
  /** `file:line` of the value at a path of keys, or of the nearest one around it. */
  locate(...path: Path): string;
}

const NO_STEP_CONTROL =
  "the lab has `background` steps, which it awaits at the job's end, and no other control of them";
const STEP_CONTROLS = ["wait", "wait-all", "cancel", "parallel"];

/** Each path that the lab cannot honour, with the reason. */
function* findUnsupported(jobs: Workflow["jobs"]): Generator<[Path, string]> {
  for (const [key, job] of Object.entries(jobs)) {
    if (job.uses) yield [["jobs", key, "uses"], "the lab has no reusable workflows"];
    else if (!job.steps?.length) yield [["jobs", key], "a job needs steps"];
    if (job.snapshot) yield [["jobs", key, "snapshot"], "the lab makes no images"];
    if (typeof job.defaults?.run === "string") {
      yield [["jobs", key, "defaults", "run"], "the lab takes expressions in `shell` and `working-directory` only"];
    }
    for (const [index, step] of (job.steps ?? []).entries()) {
      const control = STEP_CONTROLS.find((name) => name in step);
      if (control) yield [["jobs", key, "steps", index, control], NO_STEP_CONTROL];
    }
  }
}

/** A whole number that no double can hold stays text, so that it keeps its digits. */
function reviveInteger(_key: unknown, value: unknown): unknown {
  if (typeof value !== "bigint") return value;
  return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
}

/** The error has one line for each fault. */
export async function parseWorkflow({ file, text }: { file: string; text: string }): Promise<Workflow> {
  if (text.trim() === "") throw new Error(`${file}:1: the file is empty, and a workflow needs jobs`);
  const source = text.replace(/\r\n?/g, "\n");
  const refuse = (faults: Fault[]) => {
    if (faults.length > 0) throw new Error(faults.map(({ line, message }) => `${file}:${line}: ${message}`).join("\n"));
  };
  refuse(await findFaults(source));

  // The values do not come from GitHub's parser. It is made for editors, and in a text of several lines that holds an
  // expression it keeps the file's indentation, which would break a script's here-document.
  const lineCounter = new LineCounter();
  const document = parseDocument(source, { lineCounter, intAsBigInt: true });
  function lineOf(path: Path): number {
    const node = document.getIn(path, true);
    return isNode(node) ? lineCounter.linePos(node.range?.[0] ?? 0).line : lineOf(path.slice(0, -1));
  }
  const root: Definition = document.toJS({ reviver: reviveInteger, maxAliasCount: -1 });
  refuse(
    Array.from(findUnsupported(root.jobs), ([path, why]) => ({
      line: lineOf(path),
      message: `${path.join(".")}: ${why}`,
    })),
  );
  return {
    name: String(root.name || basename(file, extname(file))),
    root,
    jobs: root.jobs,
    locate: (...path) => `${file}:${lineOf(path)}`,
  };
}
