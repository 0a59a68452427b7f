// The runner does not tell a hook its services' names. The worker logs the job as GitHub sent it, which has them.

const HOST_NAME = /^[\w.-]{1,253}$/;

const indentOf = (line: string) => line.length - line.trimStart().length;

/** The lines that are indented under `lines[at]`. */
function blockUnder(lines: string[], at: number): string[] {
  const indent = indentOf(lines[at] ?? "");
  const end = lines.findIndex((line, index) => index > at && indentOf(line) <= indent);
  return lines.slice(at + 1, end < 0 ? undefined : end);
}

/** A key is either text, or a token on the following lines whose `lit` is the text. */
function nameAt(lines: string[], at: number): string | undefined {
  const keyLines = [lines[at], ...blockUnder(lines, at)].join("\n");
  const [, name = ""] = /"(?:key|lit)": "(.*)"/i.exec(keyLines) ?? [];
  return HOST_NAME.test(name) ? name : undefined;
}

/**
 * The keys under `services:`, in order. A key is `undefined` if it is masked or is an expression, and there are none if
 * all of `services:` is an expression.
 *
 * The logged job is read by its indentation and not as JSON. The runner masks each line of a secret wherever it occurs,
 * so a secret with a `{` on a line of its own masks every brace.
 */
export function serviceKeysIn(workerLog: string): (string | undefined)[] {
  const log = workerLog.split(/\r?\n/);
  const start = log.findIndex((line) => /^ *"jobServiceContainers": /i.test(line));
  if (start < 0) return [];
  const lines = blockUnder(log, start);
  const isKey = (line: string) => /^ *"key": /i.test(line);
  // Deeper keys belong to a service's own settings.
  const depth = indentOf(lines.find(isKey) ?? "");
  return lines.flatMap((line, at) => (isKey(line) && indentOf(line) === depth ? [nameAt(lines, at)] : []));
}

/** `postgres` for `docker.io/library/postgres:16`. */
const imageName = (image: string): string => /^([\w.-]+)/.exec(image.split("/").at(-1) ?? "")?.[1] ?? "service";

export interface ServiceNames {
  /** What messages call each service. */
  titles: string[];
  /** The names that resolve to the services. */
  hostNames: string[];
  /** Whether `hostNames` has every service's name. */
  complete: boolean;
}

/** The runner leaves out a service whose image is empty, so there can be more keys than images. */
export function nameServices(keys: (string | undefined)[], images: string[]): ServiceNames {
  const known = keys.filter((key) => key !== undefined);
  const complete = known.length === keys.length && keys.length >= images.length;
  const imageNames = images.map(imageName);
  return {
    titles: imageNames.map((name, index) => (keys.length === images.length && keys[index]) || name),
    hostNames: complete ? known : [...known, ...imageNames],
    complete,
  };
}
