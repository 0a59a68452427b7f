import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

interface Entry {
  Key?: unknown;
  key?: unknown;
}

/** The keys under `services:`, from the job message in a worker's log. */
export function serviceNamesIn(log: string): string[] {
  const [, , token] = /^( *)"jobServiceContainers": (\{\r?\n[\s\S]*?\n\1\})/im.exec(log) ?? [];
  try {
    const { map = [] }: { map?: Entry[] } = JSON.parse(token ?? "{}");
    return map
      .map(({ Key, key = Key }) => (typeof key === "string" ? key : (key as { lit?: string } | undefined)?.lit))
      .filter((name): name is string => /^[\w.-]{1,253}$/.test(name ?? ""));
  } catch {
    return [];
  }
}

/** The runner does not tell a hook its services' names. Its log has them, but that is no stable interface. */
export function readServiceNames(home: string): string[] {
  const directory = join(home, "_diag");
  try {
    const logs = readdirSync(directory).filter((file) => file.startsWith("Worker_"));
    return logs.flatMap((file) => serviceNamesIn(readFileSync(join(directory, file), "utf8")));
  } catch {
    return [];
  }
}

/** `postgres` for `docker.io/library/postgres:16`. */
export const imageName = (image: string): string => /^([\w.-]+)/.exec(image.split("/").at(-1) ?? "")?.[1] ?? "service";
