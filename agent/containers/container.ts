import type { V1Container, V1HostAlias, V1Probe, V1ResourceRequirements, V1Volume } from "@kubernetes/client-node";
import { Refusal } from "../../shared/runtime/errors.ts";
import { merge } from "../../shared/runtime/merge.ts";
import { toQuantities, toRoom } from "../../shared/pods/room.ts";
import { literal } from "../../shared/protocol/supervision.ts";
import { SECOND } from "../../shared/runtime/time.ts";
import { burstable } from "../../shared/pods/workflow-plan.ts";
import type { ContainerRequest, PortMapping } from "../../shared/protocol/pod-messages.ts";
import type { BerthFacts } from "./berth-facts.ts";
import { parseBytes, parseDuration, parseNumber, parsePorts } from "./option-values.ts";
import { mountsIn, type Options, parseOptions } from "./options.ts";
import { notAllowed, numericId, securityContextOf } from "./rights.ts";
import { seederOf } from "./seeder.ts";
import { memoryVolume, mounted } from "./volumes.ts";

/** One container of a job, and what it adds to its pod. */
export interface Drafted {
  request: ContainerRequest;
  /** With the pool's requests, and without `env`. */
  container: V1Container;
  /** Fills its anonymous volumes, if it has any. */
  seeder: V1Container | undefined;
  env: [string, string][];
  volumes: V1Volume[];
  ports: PortMapping[];
  aliases: string[];
  hostAliases: V1HostAlias[];
  groups: number[];
  hostIpc: boolean;
  /** How long Docker would wait for it to be healthy. */
  healthyWithinMs: number | undefined;
  notes: string[];
}

/** An option may lower a limit of the pool, and never raise one. */
function resourcesOf({ plan, nodeMemory }: BerthFacts, options: Options, notes: string[]): V1ResourceRequirements {
  const limits = toRoom({ memory: nodeMemory, ...plan.job.resources?.limits });
  const requests = toRoom(plan.job.resources?.requests);
  const cpus = options.cpus?.at(-1);
  const memory = options.memory?.at(-1);
  const asked = { cpu: cpus ? Math.ceil(parseNumber(cpus) * 1000) : 0, memory: memory ? parseBytes(memory) : 0 };
  for (const [name, amount] of Object.entries(asked)) {
    if (amount > (limits[name] ?? amount))
      notes.push(`the pool's ${name} limit is lower than the one in options, and stays`);
    else if (amount > 0) {
      limits[name] = amount;
      requests[name] = Math.min(amount, requests[name] ?? 0);
    }
  }
  return burstable({ requests: toQuantities(requests), limits: toQuantities(limits) });
}

/** Probed every second, so that a service is used as soon as it is healthy, and given as long as Docker would give it. */
function healthOf(options: Options): { probe: V1Probe; withinMs: number } | undefined {
  const command = options["health-cmd"]?.at(-1);
  if (!command || options["no-healthcheck"]) return undefined;
  const duration = (name: keyof Options, fallback: number) => parseDuration(options[name]?.at(-1) ?? "0") || fallback;
  const timeoutSeconds = Math.ceil(duration("health-timeout", 30 * SECOND) / SECOND);
  const retries = parseNumber(options["health-retries"]?.at(-1) ?? "0") || 3;
  const withinMs =
    duration("health-start-period", 0) + (retries + 1) * Math.max(SECOND, duration("health-interval", 30 * SECOND));
  const exec = { command: ["/bin/sh", "-c", literal(command)] };
  return {
    probe: { exec, periodSeconds: 1, timeoutSeconds, failureThreshold: 1_000_000 },
    withinMs: withinMs + timeoutSeconds * SECOND,
  };
}

function hostAlias(text: string): V1HostAlias {
  const [, name, ip] = /^([\w.-]{1,253})[:=]\[?([\da-fA-F.:]{2,45})\]?$/.exec(text) ?? [];
  if (!name || !ip) throw new Refusal("--add-host needs a name and an IP address; a pod has no host-gateway");
  return { ip, hostnames: [name] };
}

function draft(facts: BerthFacts, name: string, request: ContainerRequest, base: Partial<V1Container>): Drafted {
  const { plan, work } = facts;
  const options = parseOptions(request.options);
  const notes = options.skipped.map((option) => `${option} has no counterpart in a pod, and is left out`);
  const hostIpc = options.ipc?.at(-1) === "host";
  if (hostIpc && !plan.allow.privileged)
    throw notAllowed("--ipc host (--shm-size may be what you need)", "allowPrivileged");
  const shm = options["shm-size"]?.at(-1);
  // The pool's own mount at a path wins. A pool can so supply a cache where workflows ask for a folder of the node.
  const wanted = [...request.mounts, ...mountsIn(options)].filter(
    ({ target }) => !base.volumeMounts?.some(({ mountPath }) => mountPath === target),
  );
  const mounts = [
    ...wanted.map((each) => mounted(name, each, work, plan.allow.hostPaths)),
    ...(shm ? [memoryVolume(name, "/dev/shm", String(parseBytes(shm)))] : []),
  ];
  const entryPoint = request.entryPoint ?? options.entrypoint?.at(-1);
  const health = healthOf(options);
  const container = merge<V1Container>(
    { ...base, name, volumeMounts: base.volumeMounts ?? [] },
    {
      image: request.image,
      command: entryPoint ? [literal(entryPoint)] : undefined,
      args: request.args.map(literal),
      workingDir: options.workdir?.at(-1) ?? request.workingDirectory,
      securityContext: securityContextOf(plan, options),
      resources: resourcesOf(facts, options, notes),
      volumeMounts: mounts.map(({ mount }) => mount),
      startupProbe: health?.probe,
    },
  );
  const optionEnv = (options.env ?? []).flatMap((text): [string, string][] => {
    const at = text.indexOf("=");
    return at > 0 ? [[text.slice(0, at), text.slice(at + 1)]] : [];
  });
  const defaultEnv = (request.defaultEnv ?? []).filter(([key]) => !base.env?.some((own) => own.name === key));
  const anonymous = mounts.filter((each) => each.anonymous).map(({ mount }) => mount);
  return {
    request,
    container,
    seeder: anonymous.length > 0 ? seederOf(container, anonymous) : undefined,
    env: [...new Map([...defaultEnv, ...optionEnv, ...request.env])],
    volumes: mounts.flatMap(({ volume }) => volume ?? []),
    ports: [...request.ports, ...(options.publish ?? [])].flatMap(parsePorts),
    aliases: [options["network-alias"], options.name, options.hostname]
      .flatMap((each) => each ?? [])
      .filter((alias) => /^[\w.-]{1,253}$/.test(alias)),
    hostAliases: (options["add-host"] ?? []).map(hostAlias),
    groups: (options["group-add"] ?? []).map((group) => numericId(group, "--group-add")),
    hostIpc,
    healthyWithinMs: health?.withinMs,
    notes: notes.map((note) => `${request.title}: ${note}`),
  };
}

/** Builds on the pool's `base`. A refusal says which container it is about. */
export function draftContainer(
  facts: BerthFacts,
  name: string,
  request: ContainerRequest,
  base: Partial<V1Container>,
): Drafted {
  try {
    return draft(facts, name, request, base);
  } catch (error) {
    throw error instanceof Refusal ? new Refusal(`${request.title}: ${error.message}`) : error;
  }
}
