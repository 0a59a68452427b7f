import { type Path, showPath } from "./tree.ts";

export interface Place {
  file: string;
  line?: number;
}

/** Something to tell the author of a file. It never quotes a value that could be a credential. */
export interface Finding extends Partial<Place> {
  path: Path;
  message: string;
}

export function showFinding({ file, line, path, message }: Finding): string {
  return [line ? `${file}:${line}` : file, showPath(path), message].filter(Boolean).join(": ");
}

export function inReadingOrder(findings: Finding[], files: string[]): Finding[] {
  const rank = ({ file = "" }: Finding) => files.indexOf(file);
  return findings.toSorted((a, b) => rank(a) - rank(b) || (a.line ?? 0) - (b.line ?? 0));
}
