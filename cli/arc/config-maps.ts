import type { Finding } from "../values/finding.ts";
import { type Layer, parseLayers } from "../values/layers.ts";
import { isTree, overlay, type Path, type Tree, valueAt } from "../values/tree.ts";
import { type Report, Source } from "./source.ts";

interface Entry {
  name: unknown;
  key: string;
  text: unknown;
  layer: Layer;
  path: Path;
  used?: boolean;
}

/** The entries of the ConfigMaps that were given beside the values files. */
export class ConfigMaps {
  readonly #entries: Entry[] = [];
  readonly #report: Report;

  constructor(manifests: Layer[], report: Report) {
    this.#report = report;
    for (const layer of manifests) {
      const { items } = layer.data;
      const roots = Array.isArray(items) ? items.map((_, index) => ["items", index]) : [[]];
      for (const root of roots) this.#add(layer, root);
    }
  }

  /** The YAML that is stored under a key, with lines counted in the manifest. */
  open(name: string, key: string): { source: Source; data: Tree } | undefined {
    const entry = this.#entries.findLast((each) => each.name === name && each.key === key);
    if (!entry) return undefined;
    entry.used = true;
    const { file, line: start } = placed(entry.layer, entry.path, "");
    const { layers, mistakes } = parseLayers({ file: entry.layer.file, text: String(entry.text) });
    this.#report.mistakes.push(...mistakes.map((each) => ({ ...each, line: start + (each.line ?? 0) })));
    const place = (path: Path) => ({ file, line: start + (layers[0]?.locate(path).line ?? 0) });
    return { source: new Source({}, place, this.#report), data: layers.map(({ data }) => data).reduce(overlay, {}) };
  }

  finish(): void {
    for (const { layer, path } of this.#entries.filter(({ used }) => !used)) {
      this.#report.notes.push(placed(layer, path, "not carried over: no scale set here uses it as its hook template"));
    }
  }

  #add(layer: Layer, root: Path): void {
    const at = (...path: Path) => valueAt(layer.data, [...root, ...path]);
    const data = at("data");
    if (at("kind") !== "ConfigMap" || !isTree(data)) {
      const message = "not carried over: only values files and ConfigMaps that hold hook templates are read";
      this.#report.notes.push(placed(layer, [...root, "kind"], message));
      return;
    }
    for (const [key, text] of Object.entries(data)) {
      this.#entries.push({ name: at("metadata", "name"), key, text, layer, path: [...root, "data", key] });
    }
  }
}

const placed = ({ file, locate }: Layer, path: Path, message: string) =>
  ({ file, line: locate(path).line, path, message }) satisfies Finding;
