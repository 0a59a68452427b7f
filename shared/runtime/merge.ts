/** The lists of a pod that merge, by the key that identifies an entry. Other lists are replaced. */
const MERGE_KEYS: Record<string, string> = {
  containers: "name",
  initContainers: "name",
  volumes: "name",
  env: "name",
  imagePullSecrets: "name",
  sysctls: "name",
  volumeMounts: "mountPath",
};

type Json = Record<string, unknown>;
const isObject = (value: unknown): value is Json =>
  typeof value === "object" && value !== null && !Array.isArray(value);

function mergeList(field: string, key: string, base: Json[], over: Json[]): Json[] {
  const merged = new Map(base.map((entry) => [entry[key], entry]));
  // Only containers merge field by field. A volume or variable is replaced whole: merged, it could have two sources.
  const deep = field === "containers" || field === "initContainers";
  for (const entry of over) merged.set(entry[key], deep ? merge(merged.get(entry[key]) ?? {}, entry) : entry);
  return [...merged.values()];
}

function mergeField(field: string, base: unknown, over: unknown): unknown {
  const key = Object.hasOwn(MERGE_KEYS, field) ? MERGE_KEYS[field] : undefined;
  if (key && Array.isArray(base) && Array.isArray(over)) return mergeList(field, key, base, over);
  return isObject(base) && isObject(over) ? merge(base, over) : over;
}

/** `T` with every field optional, at any depth. */
export type Part<T> = T extends object ? (T extends (infer U)[] ? Part<U>[] : { [K in keyof T]?: Part<T[K]> }) : T;

/** Lays each layer over the ones before it. Nothing is changed in place. */
export function merge<T extends object>(base: T, ...layers: (Part<T> | undefined)[]): T {
  const result = { ...base } as Json;
  for (const [field, value] of layers.flatMap((layer) => Object.entries(layer ?? {}))) {
    if (value !== undefined) result[field] = mergeField(field, result[field], value);
  }
  return result as T;
}
