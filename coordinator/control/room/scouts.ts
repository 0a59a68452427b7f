import type { V1Pod } from "@kubernetes/client-node";
import PQueue from "p-queue";
import type { Kube } from "../../../shared/kube/client.ts";
import { paths } from "../../../shared/kube/paths.ts";
import { ANNOTATION } from "../../../shared/pods/labels.ts";
import { messageOf } from "../../../shared/runtime/errors.ts";
import { merge } from "../../../shared/runtime/merge.ts";
import { type Clock, SECOND } from "../../../shared/runtime/time.ts";
import { podsStarting } from "../../decide/open-nodes.ts";
import type { Pass } from "../../decide/pass.ts";
import { planScouts, type StandDownCause, standDownUntil } from "../../decide/scouts.ts";
import { newId } from "../../model/ids.ts";
import { type PoolState, shapeOf } from "../../model/pool/pool.ts";
import type { Scout } from "../../model/scout.ts";
import type { Anchors } from "../../platform/anchors.ts";
import type { NodeStore } from "../../state/nodes.ts";
import type { PausePodStore } from "../../state/pause-pods.ts";
import type { PoolStore } from "../../state/pools.ts";
import { type ProblemSink, poolSubject } from "../../state/problems.ts";

interface Parts {
  kube: Pick<Kube, "create" | "remove">;
  clock: Clock;
  signal: AbortSignal;
  /** Where scouts run. */
  namespace: string;
  anchors: Pick<Anchors, "own">;
  nodes: Pick<NodeStore, "agents">;
  pools: Pick<PoolStore, "get" | "all">;
  pausePods: Pick<PausePodStore, "scouts" | "scoutRequested" | "scoutCreated" | "scoutLeaving" | "forgetScout">;
  problems: ProblemSink;
}

const PAUSE_AFTER_REFUSAL = 10 * SECOND;

/** Creates and deletes scouts. It has a short queue of its own, so that a burst of them delays no other call. */
export class Scouts {
  readonly #parts: Parts;
  readonly #queue = new PQueue({ concurrency: 8 });
  /** By pool key, after the API server has refused one of the pool's scouts. */
  readonly #pausedUntil = new Map<string, number>();
  #standDownUntil = Number.NEGATIVE_INFINITY;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** Removes the scouts of all pools for a while. */
  standDown(cause: StandDownCause): void {
    this.#standDownUntil = standDownUntil(this.#standDownUntil, cause, this.#parts.clock());
  }

  pass({ index, supplies }: Pass, nodesBeingCleared: Iterable<string>, now: number): void {
    const { nodes, pools, pausePods, problems } = this.#parts;
    const isStandingDown = now < this.#standDownUntil;
    const filling = new Set(nodesBeingCleared);
    for (const [node, berths] of index.byNode) {
      if (podsStarting(berths) > 0) filling.add(node);
    }
    if (isStandingDown) filling.clear();
    const hasAgent = (node: string) => nodes.agents.has(node);

    const byPool = Map.groupBy(pausePods.scouts.values(), ({ poolKey }) => poolKey);
    for (const poolKey of new Set([...byPool.keys(), ...pools.all().map(({ key }) => key)])) {
      const pool = pools.get(poolKey);
      // Until GitHub has answered, the scouts of an earlier leader may still stand for jobs.
      if (pool && !pool.session.statistics) continue;
      const forBerths = supplies.get(poolKey)?.scouts.count ?? 0;
      const forSpareRoom = pool && pool.config.maxRunners > 0 ? pool.warmth.spareRoom : 0;
      const wanted = isStandingDown ? 0 : forBerths + forSpareRoom;
      const template = shapeOf(pool)?.scout;
      const revision = template?.metadata?.annotations?.[ANNOTATION.revision];
      const plan = planScouts(byPool.get(poolKey) ?? [], { now, wanted, revision, filling, hasAgent });

      for (const { name } of plan.forget) pausePods.forgetScout(name);
      for (const scout of plan.remove) this.remove(scout);
      if (wanted === 0) problems.clear({ topic: "Scouts", poolKey });
      if (!pool || !template || !revision || this.#isPaused(poolKey)) continue;
      for (let count = 0; count < plan.create; count++) this.#request(pool, template, revision);
    }
  }

  /** A scout that holds room goes ahead in the queue, since a berth may be waiting for that room. */
  remove({ name, pod }: Scout): void {
    const { kube, namespace, pausePods } = this.#parts;
    pausePods.scoutLeaving(name, true);
    const retryLater = () => setTimeout(() => pausePods.scoutLeaving(name, false), SECOND).unref();
    this.#queue
      .add(() => kube.remove(paths.pods(namespace, name), 0), { priority: pod?.bound ? 1 : 0 })
      .catch(retryLater);
  }

  #isPaused(poolKey: string): boolean {
    return this.#parts.clock() < (this.#pausedUntil.get(poolKey) ?? 0);
  }

  #request(pool: PoolState, template: V1Pod, revision: string): void {
    const name = `scout-${newId(pool.config.name)}`;
    this.#parts.pausePods.scoutRequested(name, pool.key, revision);
    void this.#queue.add(() => this.#create(pool, name, template));
  }

  async #create(pool: PoolState, name: string, template: V1Pod): Promise<void> {
    const { kube, clock, signal, namespace, anchors, pausePods, problems } = this.#parts;
    const subject = poolSubject("Scouts", pool);
    if (this.#isPaused(pool.key)) return pausePods.forgetScout(name);
    try {
      await kube.create(paths.pods(namespace), anchors.own(namespace, merge(template, { metadata: { name } })));
      pausePods.scoutCreated(name);
      problems.clear(subject);
    } catch (error) {
      pausePods.forgetScout(name);
      this.#pausedUntil.set(pool.key, clock() + PAUSE_AFTER_REFUSAL);
      if (signal.aborted) return;
      const cause = messageOf(error).replace(` "${name}"`, "");
      problems.raise(subject, `autoscalers cannot see the pool's demand, as scouts are refused: ${cause}`);
    }
  }
}
