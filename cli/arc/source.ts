import type { Finding, Place } from "../values/finding.ts";
import { nearest } from "../values/hints.ts";
import { isEmpty, isTree, type Path, removeAt, type Tree, valueAt, withoutNulls } from "../values/tree.ts";

export interface Report {
  /** What was left out or changed. */
  notes: Finding[];
  /** What stops the import. */
  mistakes: Finding[];
}

/** A document being imported. `take` removes each key that it reads, and `finish` reports the keys that remain. */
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

  /** Removes and returns a value, unchecked. It is validated later, as part of Berth's values. */
  take(...path: Path): unknown {
    const value = valueAt(this.#rest, path);
    this.#asked.push(path);
    removeAt(this.#rest, path);
    return value === "" ? undefined : value;
  }

  /** Drops a key, with a note if it had a value. */
  leave(path: Path, reason: string): void {
    if (!isEmpty(this.take(...path))) this.note(path, reason);
  }

  note(path: Path, message: string): void {
    this.report.notes.push({ ...this.#place(path), path, message });
  }

  refuse(path: Path, message: string): void {
    this.report.mistakes.push({ ...this.#place(path), path, message });
  }

  /** Reports the keys that nothing has taken. `hint` may know where such a key belongs. */
  finish(hint: (key: string) => string | undefined = () => undefined, parent: Path = []): void {
    const below = this.#asked.filter((path) => parent.every((step, index) => path[index] === step));
    const known = below.flatMap((path) => path.slice(parent.length, parent.length + 1).map(String));
    for (const [key, value] of Object.entries(valueAt(this.#rest, parent) as Tree)) {
      const path = [...parent, key];
      if (!known.includes(key)) {
        const guess = this.#guess(key, known) ?? hint(key);
        this.note(path, ["left out: ARC does not read this key", guess].filter(Boolean).join("; "));
      } else if (isTree(value)) this.finish(hint, path);
      else if (!isEmpty(value)) this.refuse(path, "must be a map of keys and values");
    }
  }

  /** What was probably meant by an unknown key: a similar key beside it, or the same key elsewhere. */
  #guess(key: string, siblings: string[]): string | undefined {
    const meant = nearest(key, siblings);
    if (meant) return `did you mean ${meant}?`;
    const elsewhere = this.#asked.find((asked) => asked.at(-1) === key);
    if (!elsewhere) return undefined;
    return elsewhere.length > 1 ? `it belongs under ${elsewhere[0]}` : "it belongs at the top";
  }
}
