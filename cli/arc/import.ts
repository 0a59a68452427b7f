import { checkValues } from "../../shared/config/parse.ts";
import { type Finding, inReadingOrder } from "../values/finding.ts";
import { withHint } from "../values/hints.ts";
import { type Layer, placeOf } from "../values/layers.ts";
import { isTree, overlay, type Path, showPath, type Tree, withoutNulls } from "../values/tree.ts";
import { ConfigMaps } from "./config-maps.ts";
import { importController } from "./controller.ts";
import { REDACTED, redact } from "./credentials.ts";
import { type ImportedPool, importScaleSet, originOf } from "./scale-set.ts";
import { type NamedFile, type Sorted, sortFiles } from "./sort.ts";
import { type Report, Source } from "./source.ts";

export interface Imported extends Report {
  /** Valid values, unless there are mistakes. */
  values?: Tree;
}

type Pools = Map<string, ImportedPool & { source: Source }>;

const merged = (layers: Layer[]) => layers.map(({ data }) => data).reduce(overlay, {});
const sourceOf = (layers: Layer[], report: Report) =>
  new Source(merged(layers), (path) => placeOf(layers, path), report);

function importPools({ scaleSets, manifests }: Sorted, onlyName: string | undefined, report: Report): Pools {
  const pools: Pools = new Map();
  const configMaps = new ConfigMaps(manifests, report);
  for (const { name: given, layers } of scaleSets) {
    const source = sourceOf(layers, report);
    const name = given ?? onlyName ?? merged(layers).runnerScaleSetName;
    const refuse = (message: string) => source.refuse(["runnerScaleSetName"], message);
    if (!name)
      refuse(`is not set, so ARC used the Helm release's name: give it with --name, or as NAME=${layers[0]?.file}`);
    else if (typeof name !== "string") refuse("must be text; put it in quotes");
    else if (pools.has(name)) refuse(`${name} is taken; rename one as NAME=FILE, or give both one NAME to merge them`);
    else pools.set(name, { ...importScaleSet(source, name, configMaps), source });
  }
  if (report.mistakes.length === 0) configMaps.finish();
  return pools;
}

/** Builds the values. The first pool's `github` becomes the top-level one, and other pools override what differs. */
function assemble(pools: Pools, controller: Tree): Tree {
  const github = pools.values().next().value?.github ?? {};
  const entries = [...pools].map(([name, { pool, github: own }]) => {
    const differing = Object.entries(own).filter(([key, value]) => value !== github[key]);
    return [name, { github: differing.length > 0 ? Object.fromEntries(differing) : undefined, ...pool }];
  });
  const privileged = [...pools.values()].filter((pool) => pool.privileged);
  for (const { source } of privileged) {
    source.note(["template"], "needs more than baseline Pod Security, so jobs.podSecurity is privileged for all pools");
  }
  const jobs = privileged.length > 0 ? { podSecurity: "privileged" } : undefined;
  return withoutNulls({ github, pools: Object.fromEntries(entries), jobs, ...controller });
}

/** Validates the result, and reports each mistake at the line of ARC's values that it came from. */
function check(values: Tree, pools: Pools, controller: Source): void {
  for (const mistake of checkValues(values).mistakes ?? []) {
    const { path } = mistake;
    const message = `as Berth's ${showPath(path)}: ${withHint(mistake, values)}`;
    if (path[0] === "github") {
      const [firstPool] = pools.values();
      firstPool?.source.refuse(originOf(path), message);
    } else if (path[0] === "pools") {
      const source = pools.get(String(path[1]))?.source ?? controller;
      source.refuse(originOf(path.slice(2)), message);
    } else {
      controller.refuse(path[0] === "coordinator" ? path.slice(1) : path, message);
    }
  }
}

/** Redacts the credentials that no earlier rule has moved, such as one in a command or an annotation. */
function redactAll(value: unknown, path: Path, notes: Finding[]): unknown {
  if (Array.isArray(value)) return value.map((each, index) => redactAll(each, [...path, index], notes));
  if (isTree(value)) {
    return Object.fromEntries(
      Object.entries(value).map(([key, each]) => [key, redactAll(each, [...path, key], notes)]),
    );
  }
  if (typeof value !== "string" || redact(value) === value) return value;
  notes.push({ file: "output", path, message: `a credential is replaced by ${REDACTED}; pass it through a Secret` });
  return redact(value);
}

function convert(files: NamedFile[], onlyName: string | undefined, report: Report): Tree | undefined {
  const sorted = sortFiles(files, report);
  const refuse = (message: string) => void report.mistakes.push({ path: [], message });
  if (report.mistakes.length > 0) return undefined;
  if (sorted.scaleSets.length === 0) return refuse("give the values of at least one gha-runner-scale-set release");
  if (onlyName && sorted.scaleSets.length > 1) return refuse("--name is for one scale set; name several as NAME=FILE");
  const pools = importPools(sorted, onlyName, report);
  for (const { source, github } of pools.values()) {
    if (!github.url) source.refuse(["githubConfigUrl"], "is required; to merge several files, give each as NAME=FILE");
  }
  const controller = sourceOf(sorted.controller, report);
  const values = redactAll(assemble(pools, importController(controller)), [], report.notes) as Tree;
  if (report.mistakes.length === 0) check(values, pools, controller);
  return values;
}

/** Turns ARC's files into Berth's values. Every key is carried over or named in a note, and no credential is in either. */
export function importArc(files: NamedFile[], onlyName?: string): Imported {
  const report: Report = { notes: [], mistakes: [] };
  const values = convert(files, onlyName, report);
  const names = files.map(({ file }) => file);
  const finish = (findings: Finding[]) =>
    inReadingOrder(findings, names).map(({ path, message, ...place }) => ({
      ...place,
      path: path.map((key) => (typeof key === "string" ? redact(key) : key)),
      message: redact(message),
    }));
  const notes = finish(report.notes);
  const mistakes = finish(report.mistakes);
  return { values: mistakes.length === 0 ? values : undefined, notes, mistakes };
}
