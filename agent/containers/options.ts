import { parseArgs } from "node:util";
import { Refusal } from "../../shared/runtime/errors.ts";
import type { ContainerRequest } from "../../shared/protocol/pod-messages.ts";
import { splitArguments } from "../../shared/runtime/split-arguments.ts";

const SHORT = {
  env: "e",
  user: "u",
  workdir: "w",
  hostname: "h",
  memory: "m",
  volume: "v",
  publish: "p",
  label: "l",
  tty: "t",
  interactive: "i",
};

const HONOURED = [
  ...["env", "user", "group-add", "workdir", "entrypoint", "hostname", "name", "network-alias", "add-host", "publish"],
  ...["cpus", "memory", "shm-size", "tmpfs", "volume", "mount", "cap-add", "cap-drop", "security-opt", "ipc"],
  ...["health-cmd", "health-interval", "health-timeout", "health-retries", "health-start-period"],
] as const;
const SWITCHES = ["privileged", "read-only", "no-healthcheck"] as const;

/** Options that make no difference to a job in a pod. */
const NEEDLESS = [
  "label",
  "expose",
  "restart",
  "log-driver",
  "log-opt",
  "stop-signal",
  "stop-timeout",
  "pull",
  "health-start-interval",
];
const NEEDLESS_SWITCHES = ["init", "rm", "tty", "interactive"];
/** Options that a pod cannot express, and that a job can usually do without. */
const SKIPPED = [
  "ulimit",
  "memory-swap",
  "memory-reservation",
  "memory-swappiness",
  "cpu-shares",
  "pids-limit",
  "platform",
];

type Honoured = (typeof HONOURED)[number] | (typeof SWITCHES)[number];

/** Each option's values, in order. A switch has the value "true". */
export type Options = Partial<Record<Honoured, string[]>> & { skipped: string[] };

const ALL_SWITCHES: string[] = [...SWITCHES, ...NEEDLESS_SWITCHES];
const CONFIG = Object.fromEntries(
  [...HONOURED, ...NEEDLESS, ...SKIPPED, ...ALL_SWITCHES].map((name) => [
    name,
    {
      type: ALL_SWITCHES.includes(name) ? ("boolean" as const) : ("string" as const),
      ...(name in SHORT && { short: SHORT[name as keyof typeof SHORT] }),
    },
  ]),
);

/** Reads a container's `options:`, which are arguments of `docker create`. A message never repeats a value. */
export function parseOptions(line: string): Options {
  const args = splitArguments(line.replaceAll(/\r?\n/g, " "));
  const options: Options = { skipped: [] };
  let previous = "the start";
  for (const token of parseArgs({ args, options: CONFIG, strict: false, tokens: true }).tokens) {
    if (token.kind !== "option")
      throw new Refusal(`options has a stray word after ${previous}; only double quotes group words`);
    const { name, rawName, value } = token;
    previous = rawName;
    if (!Object.hasOwn(CONFIG, name)) {
      throw new Refusal(
        `the option ${rawName.slice(0, 40)} cannot be applied to a pod; remove it, or use a pool with mode: dind`,
      );
    }
    if (value === undefined && !ALL_SWITCHES.includes(name)) throw new Refusal(`the option ${rawName} needs a value`);
    if (SKIPPED.includes(name)) options.skipped.push(rawName);
    else if (
      !NEEDLESS.includes(name) &&
      !NEEDLESS_SWITCHES.includes(name) &&
      !(ALL_SWITCHES.includes(name) && value === "false")
    ) {
      (options[name as Honoured] ??= []).push(value ?? "true");
    }
  }
  return options;
}

export type Mount = ContainerRequest["mounts"][number] | { target: string; tmpfs: true; source?: undefined };

/** The mounts of `-v`, `--tmpfs` and `--mount`. An empty source is an anonymous volume. */
export function mountsIn(options: Options): Mount[] {
  const volumes = (options.volume ?? []).map((text) => {
    const [first = "", second, flags = ""] = text.split(":");
    return second?.startsWith("/")
      ? { source: first, target: second, readOnly: flags.split(",").includes("ro") }
      : { source: "", target: first, readOnly: false };
  });
  const tmpfs = (options.tmpfs ?? []).map((text) => ({ target: text.split(":")[0] ?? "", tmpfs: true as const }));
  const mounts = (options.mount ?? []).map((text): Mount => {
    const fields = new Map(text.split(",").map((field) => field.split("=") as [string, string | undefined]));
    const target = fields.get("target") ?? fields.get("destination") ?? fields.get("dst") ?? "";
    if (fields.get("type") === "tmpfs") return { target, tmpfs: true };
    const readOnly = ["readonly", "ro"].some((key) => fields.has(key) && fields.get(key) !== "false");
    return { source: fields.get("source") ?? fields.get("src") ?? "", target, readOnly };
  });
  return [...volumes, ...tmpfs, ...mounts];
}
