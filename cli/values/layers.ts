import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  parseAllDocuments,
  type Tags,
  visit,
  type YAMLError,
} from "yaml";
import { messageOf } from "../../shared/runtime/errors.ts";
import type { Finding, Place } from "./finding.ts";
import { isTree, type Path, type Tree } from "./tree.ts";

export interface TextFile {
  file: string;
  text: string;
}

/** One YAML document of a file. */
export interface Layer {
  file: string;
  data: Tree;
  /** Follows `path` as far as this document has it. Returns the line reached, and the number of steps that matched. */
  locate: (path: Path) => { line: number; depth: number };
}

/** Helm reads YAML 1.1, in which `yes` is true and 0755 is octal, but it leaves dates and times as text. */
const AS_HELM = {
  version: "1.1",
  customTags: (tags: Tags) =>
    tags.filter((tag) => typeof tag === "string" || !(tag.format === "TIME" || tag.tag.endsWith("timestamp"))),
  prettyErrors: false,
  logLevel: "error",
} as const;

const SYNTAX_FIXES: Partial<Record<YAMLError["code"], string>> = {
  DUPLICATE_KEY: "this key is given twice, and Helm would keep only the last; join the two",
  TAB_AS_INDENT: "YAML allows no tabs as indentation; use spaces",
  BLOCK_AS_IMPLICIT_KEY: "check the indentation here and on the next line, and quote a value that holds a colon",
};

/** The parser's message is cut before it quotes the file, which may hold a credential. */
const syntaxMessage = ({ code, message }: YAMLError) =>
  SYNTAX_FIXES[code] ?? `not valid YAML: ${message.split(/: |\n/)[0]}`;

function offsetOf(document: Document, path: Path): { offset: number; depth: number } {
  let node: unknown = document.contents;
  let found = { offset: document.contents?.range?.[0] ?? 0, depth: 0 };
  for (const [index, step] of path.entries()) {
    if (isAlias(node)) node = node.resolve(document);
    const pair = isMap(node)
      ? node.items.find(({ key }) => isScalar(key) && String(key.value) === String(step))
      : undefined;
    node = isSeq(node) ? node.get(step, true) : pair?.value;
    const mark = pair?.key ?? node;
    if (!isNode(mark)) break;
    found = { offset: mark.range?.[0] ?? 0, depth: index + 1 };
  }
  return found;
}

/** Finds valid YAML that cannot be what its author meant, such as the key `on` or a typographic quote. */
function typosIn(document: Document): { offset: number; message: string }[] {
  const typos: { offset: number; message: string }[] = [];
  visit(document, {
    Scalar(role, { value, source = "", range }) {
      const offset = range?.[0] ?? 0;
      if (role === "key" && typeof value !== "symbol" && String(value) !== source) {
        typos.push({ offset, message: `Helm reads the key ${source} as ${String(value)}; put it in quotes` });
      } else if (/^[\u00a0“”‘’]|[\u00a0“”‘’]$/.test(source) && range?.[1] === offset + source.length) {
        typos.push({ offset, message: "YAML takes a typographic quote or a no-break space as text; retype it" });
      }
    },
  });
  return typos;
}

/** The documents of a file that hold something. With mistakes, there may be fewer. */
export function parseLayers({ file, text: written }: TextFile): { layers: Layer[]; mistakes: Finding[] } {
  // Helm ends a line at a lone carriage return too.
  const text = written.replaceAll(/\r\n?/g, "\n");
  const lineCounter = new LineCounter();
  const lineAt = (offset: number) => lineCounter.linePos(offset).line;
  const layers: Layer[] = [];
  const mistakes: Finding[] = [];
  const refuse = (offset: number, message: string) => mistakes.push({ file, line: lineAt(offset), path: [], message });
  for (const document of parseAllDocuments(text, { ...AS_HELM, lineCounter })) {
    const [error] = document.errors;
    const start = offsetOf(document, []).offset;
    const locate = (path: Path) => {
      const { offset, depth } = offsetOf(document, path);
      return { line: lineAt(offset), depth };
    };
    // Later errors mostly follow from the first.
    if (error) {
      const near = text.split("\n").slice(Math.max(0, lineAt(error.pos[0]) - 2), lineAt(error.pos[0]) + 1);
      const hint = near.join().includes("\u00a0") ? "; a no-break space on or beside this line may be the cause" : "";
      refuse(error.pos[0], syntaxMessage(error) + hint);
      continue;
    }
    for (const { offset, message } of typosIn(document)) refuse(offset, message);
    try {
      const data: unknown = JSON.parse(JSON.stringify(document.toJS({ maxAliasCount: 10_000 })));
      if (isTree(data)) layers.push({ file, data, locate });
      else if (data !== null) refuse(start, "must be a map of keys and values");
    } catch (cause) {
      refuse(start, `not valid YAML: ${messageOf(cause).split("\n")[0]}`);
    }
  }
  return { layers, mistakes };
}

/** Where `path` is written: the layer that has the most of it, and of those the last, which wins the merge. */
export function placeOf(layers: Layer[], path: Path): Partial<Place> {
  const found = layers.map(({ file, locate }) => ({ file, ...locate(path) }));
  const { file, line } = found.toSorted((a, b) => a.depth - b.depth).at(-1) ?? {};
  return { file, line };
}
