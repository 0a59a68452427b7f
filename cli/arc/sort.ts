import { type Layer, parseLayers, type TextFile } from "../values/layers.ts";
import { CONTROLLER_KEYS } from "./controller.ts";
import type { Report } from "./source.ts";

export interface NamedFile extends TextFile {
  /** The pool's name, from `NAME=FILE`. Files with the same one merge as Helm merges them. */
  name?: string;
}

export interface Sorted {
  scaleSets: { name?: string; layers: Layer[] }[];
  controller: Layer[];
  manifests: Layer[];
}

const SCALE_SET_KEY = /^(githubConfig(Url|Secret)|runnerScaleSetName|containerMode|template|m(in|ax)Runners)$/;

/** Sorts files, by the keys that they hold, into scale sets' values, the controller's values and manifests. */
export function sortFiles(files: NamedFile[], { mistakes }: Report): Sorted {
  const sorted: Sorted = { scaleSets: [], controller: [], manifests: [] };
  for (const { name, ...text } of files) {
    const parsed = parseLayers(text);
    mistakes.push(...parsed.mistakes);
    if (parsed.mistakes.length > 0) continue;
    const { manifests = [], values = [] } = Object.groupBy(parsed.layers, ({ data }) =>
      data.kind ? "manifests" : "values",
    );
    sorted.manifests.push(...manifests);
    if (manifests.length > 0 && values.length === 0) continue;
    const keys = values.flatMap(({ data }) => Object.keys(data));
    const refuse = (message: string) => mistakes.push({ file: text.file, path: [], message });
    const earlier = sorted.scaleSets.find((set) => name && set.name === name);
    if (keys.some((key) => /^(scaleset|auth|controller)$/.test(key))) {
      refuse("these are values of ARC's experimental charts, which cannot be imported");
    } else if (keys.includes("pools")) refuse("these are Berth's values already");
    else if (values.filter(({ data }) => data.runnerScaleSetName).length > 1) {
      sorted.scaleSets.push(...values.map((layer) => ({ name, layers: [layer] })));
    } else if (earlier) earlier.layers.push(...values);
    else if (name || keys.some((key) => SCALE_SET_KEY.test(key))) sorted.scaleSets.push({ name, layers: values });
    else if (keys.some((key) => CONTROLLER_KEYS.has(key))) sorted.controller.push(...values);
    else refuse("holds no values of gha-runner-scale-set or of its controller's chart, and no ConfigMap");
  }
  return sorted;
}
