export type Path = (string | number)[];
export type Tree = Record<string, unknown>;

export const isTree = (value: unknown): value is Tree =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export function valueAt(root: unknown, path: Path): unknown {
  const step = (value: unknown, key: Path[number]) =>
    typeof value === "object" && value !== null && Object.hasOwn(value, key) ? (value as Tree)[key] : undefined;
  return path.reduce(step, root);
}

export function removeAt(root: unknown, path: Path): void {
  const parent = valueAt(root, path.slice(0, -1));
  if (isTree(parent)) delete parent[String(path.at(-1))];
}

/** As Helm merges values files: maps merge, and anything else replaces what was there. */
export function overlay(base: Tree, over: Tree): Tree {
  const merged = Object.entries(over).map(([key, value]) => {
    const under = valueAt(base, [key]);
    return [key, isTree(under) && isTree(value) ? overlay(under, value) : value];
  });
  return { ...base, ...Object.fromEntries(merged) };
}

/** A deep copy without the keys whose value is null. Parts that YAML aliases shared become separate. */
export function withoutNulls<T>(value: T): T {
  return JSON.parse(JSON.stringify(value, (_, each) => each ?? undefined));
}

export const isEmpty = (value: unknown): boolean =>
  value === undefined || value === "" || (typeof value === "object" && Object.values(value ?? {}).every(isEmpty));

function showStep(key: Path[number], index: number): string {
  if (typeof key === "number") return `[${key}]`;
  return index > 0 ? `.${key}` : key;
}

export const showPath = (path: Path): string => path.map(showStep).join("");
