import type { Finding, Place } from "../values/finding.ts";
import { nearest } from "../values/hints.ts";
import { isEmpty, isTree, type Path, removeAt, type Tree, valueAt, withoutNulls } from "../values/tree.ts";

export interface Report {
  /** What was left out or changed. */
  notes: Finding[];
  /** What stops the import. */
  mistakes: Finding[];
}

/** A document being imported. Reading a key uses it up, so whatever no rule knows is left for `finish` to name. */
export class Source {
  readonly #rest: Tree;
  readonly #asked: Path[] = [];
  readonly #place: (path: Path) => Partial<Place>;
  readonly report: Report;

  constructor(data: Tree, place: (path: Path) => Partial<Place>, report: Report) {
    this.#rest = withoutNulls(data);
    this.#place = place;
    this.report = report;
  }

  /** The value is as the user wrote it, and is checked once it has its place in Berth's values. */
  take(...path: Path): unknown {
    const value = valueAt(this.#rest, path);
    this.#asked.push(path);
    removeAt(this.#rest, path);
    return value === "" ? undefined : value;
  }

  leave(path: Path, reason: string): void {
    if (!isEmpty(this.take(...path))) this.note(path, reason);
  }

  note(path: Path, message: string): void {
    this.report.notes.push({ ...this.#place(path), path, message });
  }

  refuse(path: Path, message: string): void {
    this.report.mistakes.push({ ...this.#place(path), path, message });
  }

  /** `hint` may know where an unknown key belongs. */
  finish(hint: (key: string) => string | undefined = () => undefined, parent: Path = []): void {
    const below = this.#asked.filter((path) => parent.every((step, index) => path[index] === step));
    const known = below.flatMap((path) => path.slice(parent.length, parent.length + 1).map(String));
    for (const [key, value] of Object.entries(valueAt(this.#rest, parent) as Tree)) {
      const path = [...parent, key];
      const meant = nearest(key, known);
      const home = this.#asked.find((asked) => asked.at(-1) === key)?.slice(0, -1);
      const guess = meant
        ? `did you mean ${meant}?`
        : home && `it belongs ${home[0] ? `under ${home[0]}` : "at the top"}`;
      if (!known.includes(key)) {
        this.note(path, ["left out: ARC does not read this key", guess ?? hint(key)].filter(Boolean).join("; "));
      } else if (isTree(value)) this.finish(hint, path);
      else if (!isEmpty(value)) this.refuse(path, "must be a map of keys and values");
    }
  }
}
