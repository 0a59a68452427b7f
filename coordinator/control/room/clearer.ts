import type { V1Pod } from "@kubernetes/client-node";
import { hasStatus, type Kube } from "../../../shared/kube/client.ts";
import { paths } from "../../../shared/kube/paths.ts";
import type { FillerKind } from "../../../shared/protocol/messages.ts";
import { BackgroundActions } from "../../../shared/runtime/background-actions.ts";
import { messageOf } from "../../../shared/runtime/errors.ts";
import type { Logger } from "../../../shared/runtime/log.ts";
import { SECOND } from "../../../shared/runtime/time.ts";
import {
  type ClearingNeed,
  type ClearingPod,
  type ClearingPods,
  followClearingPod,
  nextClearingStep,
} from "../../decide/clearing.ts";
import { fencePod, usherPod } from "../../decide/clearing-pods.ts";
import { newId } from "../../model/ids.ts";
import type { Scout } from "../../model/scout.ts";
import type { Anchors } from "../../platform/anchors.ts";
import type { PausePodStore } from "../../state/pause-pods.ts";
import type { PoolStore } from "../../state/pools.ts";
import type { Scouts } from "./scouts.ts";

interface Parts {
  kube: Pick<Kube, "create" | "remove">;
  log: Logger;
  signal: AbortSignal;
  /** Where fences and ushers run. */
  namespace: string;
  priorityClasses: { fence: string; usher: string };
  anchors: Pick<Anchors, "own">;
  pools: Pick<PoolStore, "apply">;
  pausePods: Pick<PausePodStore, "scouts" | "clearingPods">;
  scouts: Pick<Scouts, "remove" | "standDown">;
  wake: () => void;
}

/** The clearing of one node. */
interface Clearing extends ClearingPods {
  /** When a berth last waited for it. */
  neededAt: number;
  /** The kinds of filler that the fence keeps out, by their JSON. */
  fillerKinds: Map<string, FillerKind>;
}

/** A fence stays this long: until the runner pods are scheduled, and so that the node's next berths can share it. */
const LINGER = 5 * SECOND;

/** Clears nodes of scouts and fillers, by the steps that decide/clearing.ts gives. */
export class Clearer {
  readonly #parts: Parts;
  readonly #actions: BackgroundActions;
  /** By node. */
  readonly #clearings = new Map<string, Clearing>();

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#actions = new BackgroundActions(parts.log, parts.signal);
  }

  pass(needs: ReadonlyMap<string, ClearingNeed>, now: number): void {
    for (const [node, clearing] of this.#clearings) {
      if (needs.has(node)) continue;
      clearing.usher = undefined;
      if (now - clearing.neededAt > LINGER) this.#clearings.delete(node);
    }
    if (needs.size > 0) {
      const landed = this.#parts.pausePods.scouts.values().filter(({ pod, leaving }) => pod?.bound && !leaving);
      const scoutsByNode = Map.groupBy(landed, ({ pod }) => pod?.node);
      for (const [node, need] of needs) {
        this.#takeStep(node, need, this.#refresh(node, need, now), scoutsByNode.get(node) ?? []);
      }
    }
    this.#removeUnneededPods();
  }

  /** Brings a node's clearing up to date with its need and with our watch. */
  #refresh(node: string, need: ClearingNeed, now: number): Clearing {
    const clearing: Clearing = this.#clearings.get(node) ?? { neededAt: now, fillerKinds: new Map(), usherRoom: {} };
    this.#clearings.set(node, clearing);
    clearing.neededAt = now;
    for (const kind of need.fillerKinds) {
      const key = JSON.stringify(kind);
      // A pod's anti-affinity cannot be changed, so a new kind of filler needs a new fence.
      if (!clearing.fillerKinds.has(key)) clearing.fence = undefined;
      clearing.fillerKinds.set(key, kind);
    }
    const { clearingPods } = this.#parts.pausePods;
    const follow = (pod: ClearingPod | undefined) => pod && followClearingPod(pod, clearingPods.get(pod.name));
    clearing.fence = follow(clearing.fence);
    clearing.usher = follow(clearing.usher);
    return clearing;
  }

  #takeStep(node: string, need: ClearingNeed, clearing: Clearing, scoutsThere: Scout[]): void {
    const { priorityClasses, pools, scouts } = this.#parts;
    const [first] = need.berths;
    const identity = (role: "fence" | "usher") => ({
      name: newId(role),
      node,
      priorityClassName: priorityClasses[role],
    });
    const step = nextClearingStep(need, clearing, scoutsThere);
    switch (step.action) {
      case "wait":
        return;
      case "create-fence": {
        const pod = fencePod(first.shape.scout, identity("fence"), [...clearing.fillerKinds.values()]);
        return void this.#create(node, clearing, "fence", pod);
      }
      case "create-usher": {
        const templates = need.berths.map(({ shape }) => shape.scout);
        clearing.usherRoom = step.room;
        return void this.#create(node, clearing, "usher", usherPod(templates, identity("usher")));
      }
      case "remove-scouts":
        clearing.usher = undefined;
        for (const scout of step.scouts) scouts.remove(scout);
        return;
      case "stand-scouts-down":
        return scouts.standDown("no-fence");
      case "give-up":
        clearing.usher = undefined;
        return pools.apply(first.poolKey, { type: "clearing-failed", node });
    }
  }

  async #create(node: string, clearing: Clearing, role: "fence" | "usher", pod: V1Pod): Promise<void> {
    const { kube, log, namespace, anchors, wake } = this.#parts;
    const name = pod.metadata?.name ?? "";
    clearing[role] = { name, state: "requested" };
    let state: ClearingPod["state"] = "created";
    try {
      await kube.create(paths.pods(namespace), anchors.own(namespace, pod));
    } catch (error) {
      state = hasStatus(error, 400, 403, 422) ? "refused" : "create-failed";
      if (state === "refused") log.warn({ node }, `the cluster refuses the ${role} pod: ${messageOf(error)}`);
    }
    // Meanwhile our watch may have shown the pod, or the clearing may have moved on to another.
    const current = clearing[role];
    if (current?.name === name && current.state === "requested") clearing[role] = { name, state };
    // A failed create is repeated by the next timed pass, so that an API server in trouble is not called in a loop.
    if (state !== "create-failed") wake();
  }

  /** Deletes each fence and usher that no clearing names, those of an earlier leader too. */
  #removeUnneededPods(): void {
    const { kube, namespace, pausePods } = this.#parts;
    for (const { name, node = "" } of pausePods.clearingPods.values()) {
      const { fence, usher } = this.#clearings.get(node) ?? {};
      if (name === fence?.name || name === usher?.name) continue;
      this.#actions.run(`remove ${name}`, () => kube.remove(paths.pods(namespace, name), 0));
    }
  }
}
