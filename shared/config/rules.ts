import { Cron } from "croner";
import { containersOf } from "../pods/containers.ts";
import { CONTAINER } from "../pods/labels.ts";
import { parseQuantity } from "../pods/quantity.ts";
import { messageOf } from "../runtime/errors.ts";
import { WORK_VOLUME } from "../pods/workflow-plan.ts";
import type { PoolValues, Resources, Values } from "./schema.ts";

export interface Mistake {
  path: (string | number)[];
  message: string;
}

/** Berth's own labels, annotations, volumes and variables in a pod. */
const RESERVED_NAME =
  /^(berth\.dev\/|berth$|BERTH_|ACTIONS_RUNNER_INPUT_JITCONFIG$|ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE$)/;
const RESIZABLE = new Set(["cpu", "memory", "ephemeral-storage"]);

function* resourceMistakes(path: Mistake["path"], { requests = {}, limits = {} }: Resources = {}): Generator<Mistake> {
  for (const [name, request] of Object.entries(requests)) {
    const limit = limits[name];
    const at = [...path, "requests", name];
    if (limit !== undefined && parseQuantity(name, request) > parseQuantity(name, limit)) {
      yield { path: at, message: `${request} is above the limit of ${limit}` };
    }
    if ((name === "cpu" || name === "memory") && parseQuantity(name, request) === 0) {
      yield { path: at, message: "a berth cannot be of size zero; leave it out for the default" };
    }
  }
  for (const [kind, { memory }] of Object.entries({ requests, limits })) {
    const bytes = memory === undefined ? 0 : parseQuantity("memory", memory);
    if (bytes > 0 && bytes < 2 ** 20) {
      yield { path: [...path, kind, "memory"], message: `${memory} is under 1Mi; write it with Mi or Gi` };
    }
  }
}

function* templateMistakes(pool: PoolValues, part: "runner" | "workflow"): Generator<Mistake> {
  const { metadata, spec } = pool[part]?.template ?? {};
  const path = [part, "template"];
  const containers = containersOf(spec);
  const names = [
    ...Object.keys({ ...metadata?.labels, ...metadata?.annotations }),
    ...[...(spec?.volumes ?? []), ...containers.flatMap(({ env }) => env ?? [])].map(({ name }) => name),
  ];
  for (const name of names.filter((each) => RESERVED_NAME.test(each))) {
    yield { path, message: `${name} belongs to Berth; remove it` };
  }
  for (const [key, own] of [
    ["kubernetes.io/os", pool.os],
    ["kubernetes.io/arch", pool.arch],
  ] as const) {
    const selected = spec?.nodeSelector?.[key];
    if (own && selected && selected !== own) {
      yield { path: [...path, "spec", "nodeSelector", key], message: `${selected} contradicts the pool's ${own}` };
    }
  }
  if (pool.mode === "kubernetes" && spec?.volumes?.some(({ name }) => name === WORK_VOLUME)) {
    yield { path, message: `the volume ${WORK_VOLUME} belongs to Berth; describe it in the pool's workspace` };
  }
  const main = part === "runner" ? CONTAINER.runner : CONTAINER.job;
  for (const { name, image } of containers) {
    if (name === CONTAINER.room) yield { path, message: `the container name ${name} belongs to Berth` };
    else if (!image && name !== main && !(name === CONTAINER.dind && pool.mode === "dind")) {
      yield { path, message: `container ${name} has no image; to change Berth's container, name it ${main}` };
    }
  }
}

function* workflowMistakes({ workflow }: PoolValues): Generator<Mistake> {
  const spec = workflow?.template?.spec;
  for (const key of ["nodeSelector", "affinity", "topologySpreadConstraints"] as const) {
    const message = "the workflow pod runs on its runner's node; set this in runner.template";
    if (spec?.[key]) yield { path: ["workflow", "template", "spec", key], message };
  }
  for (const each of [workflow, ...containersOf(spec)]) {
    for (const name of Object.keys({ ...each?.resources?.requests, ...each?.resources?.limits })) {
      const message = `${name} cannot be handed to a workflow pod; request it for the runner of a plain or dind pool`;
      if (!RESIZABLE.has(name)) yield { path: ["workflow"], message };
    }
  }
}

function* poolMistakes(pool: PoolValues): Generator<Mistake> {
  if (pool.maxRunners > 0 && pool.minRunners > pool.maxRunners) {
    yield { path: ["minRunners"], message: `${pool.minRunners} is above maxRunners, ${pool.maxRunners}` };
  }
  if (pool.os === "windows") {
    if (pool.mode !== "plain") yield { path: ["mode"], message: "the runner has no containers on Windows; use plain" };
    if (!pool.runner.image && !pool.runner.template?.spec?.containers?.some((c) => c.name === "runner" && c.image)) {
      yield { path: ["runner", "image"], message: "there is no official Windows runner image; name yours" };
    }
  }
  for (const [part, mode] of [
    ["workflow", "kubernetes"],
    ["dind", "dind"],
  ] as const) {
    if (pool[part] && pool.mode !== mode) yield { path: [part], message: `needs mode: ${mode}` };
  }
  for (const part of ["runner", "workflow", "dind"] as const) {
    yield* resourceMistakes([part, "resources"], pool[part]?.resources);
  }
  yield* templateMistakes(pool, "runner");
  yield* templateMistakes(pool, "workflow");
  yield* workflowMistakes(pool);
  for (const [index, { cron, timeZone }] of pool.schedules.entries()) {
    try {
      new Cron(cron, { timezone: timeZone, mode: "5-part" }).nextRun();
      if (/^\d+\s/.test(cron.trim())) {
        throw new Error(`"${cron}" matches single minutes; name the whole period, as in "* 8-17 * * 1-5"`);
      }
    } catch (error) {
      yield { path: ["schedules", index], message: messageOf(error) };
    }
  }
}

/** The mistakes that a schema cannot express. */
export function* mistakesIn(values: Values): Generator<Mistake> {
  const seen = new Map<string, string>();
  for (const [name, pool] of Object.entries(values.pools)) {
    const twin = seen.get(name.toLowerCase());
    if (twin) yield { path: ["pools", name], message: `GitHub ignores case, so this is the same label as ${twin}` };
    seen.set(name.toLowerCase(), name);
    for (const { path, message } of poolMistakes(pool)) yield { path: ["pools", name, ...path], message };
  }
}
