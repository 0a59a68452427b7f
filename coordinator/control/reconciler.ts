import type { Values } from "../../shared/config/schema.ts";
import { type Clock, SECOND } from "../../shared/runtime/time.ts";
import { BerthIndex } from "../decide/berth-index.ts";
import type { ClearingNeed } from "../decide/clearing.ts";
import { hasWorked } from "../decide/consequences.ts";
import { nodeToEmpty, occupancyOf } from "../decide/consolidate.ts";
import { openNodesOf } from "../decide/open-nodes.ts";
import { emptyPass, type Pass } from "../decide/pass.ts";
import { planSupply } from "../decide/supply.ts";
import { verdictOn } from "../decide/verdict.ts";
import { type Berth, isNodeLost } from "../model/berth.ts";
import { isLost } from "../model/node.ts";
import { shapeOf } from "../model/pool/pool.ts";
import { isBackingOff } from "../model/pool/starts.ts";
import type { BerthStore } from "../state/berths.ts";
import type { Ledger } from "../state/ledger.ts";
import type { NodeStore } from "../state/nodes.ts";
import type { PoolStore } from "../state/pools.ts";
import type { Finisher } from "./finish/finisher.ts";
import type { Intake } from "./intake/intake.ts";
import type { Launcher } from "./launch/launcher.ts";
import type { Preflight } from "./launch/preflight.ts";
import type { Registrar } from "./register/registrar.ts";
import type { Clearer } from "./room/clearer.ts";
import type { Scouts } from "./room/scouts.ts";

interface Parts {
  clock: Clock;
  /** The latest good values. */
  values: () => Values | undefined;
  berths: Pick<BerthStore, "all" | "get" | "apply">;
  nodes: Pick<NodeStore, "nodes" | "agents" | "apply">;
  pools: Pick<PoolStore, "configure" | "all" | "get" | "apply" | "isRemoved">;
  ledger: Pick<Ledger, "draining">;
  intake: Pick<Intake, "pass">;
  preflight: Pick<Preflight, "pass">;
  launcher: Pick<Launcher, "launchPlaced">;
  registrar: Pick<Registrar, "anticipate" | "dropDeliveredSecrets">;
  finisher: Pick<Finisher, "carryOut" | "retire">;
  clearer: Pick<Clearer, "pass">;
  scouts: Pick<Scouts, "pass">;
}

/** The time that agents get to find a new leader, before a lack of room is believed. */
const AGENTS_CONNECT = 5 * SECOND;
/** Pools that tie for the last room take turns of this length. Consolidation runs once in each turn. */
const TURN = 5 * SECOND;

/** The leader's main loop. A pass reads the stores, asks decide/ what to do, and hands that to the parts that act. */
export class Reconciler {
  readonly #parts: Parts;
  readonly #startedAt: number;
  #lastPass = emptyPass();
  #lastTurn = 0;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#startedAt = parts.clock();
  }

  get lastPass(): Pass {
    return this.#lastPass;
  }

  pass(): void {
    const { clock, pools, ledger, intake, preflight } = this.#parts;
    const now = clock();
    const values = this.#parts.values();
    if (values) pools.configure(values, ledger.draining);
    for (const { key } of pools.all()) pools.apply(key, { type: "time-passed" });

    const index = this.#judgeBerths(now);
    if (!values) {
      this.#lastPass = { ...emptyPass(), index };
      return;
    }
    this.#meetDemand(values, index, now);
    intake.pass();
    preflight.pass(values, now);
  }

  /** Carries out the verdict on each berth, and indexes the berths as they are afterwards. */
  #judgeBerths(now: number): BerthIndex {
    const { berths, registrar } = this.#parts;
    const index = new BerthIndex();
    for (const berth of berths.all()) {
      const judged = this.#judge(this.#noteNodeLoss(berth, now), now);
      if (judged) index.add(judged);
    }
    registrar.dropDeliveredSecrets();
    return index;
  }

  /** A node becomes lost by the passing of time, so no watch can report it. */
  #noteNodeLoss(berth: Berth, now: number): Berth {
    const { nodes, agents } = this.#parts.nodes;
    const lost = isLost(nodes.get(berth.node), agents.has(berth.node), now);
    if (lost === isNodeLost(berth)) return berth;
    return this.#parts.berths.apply(berth.id, { type: lost ? "node-lost" : "node-returned" }) ?? berth;
  }

  /** Returns the berth after its verdict, or nothing if it has been forgotten. */
  #judge(berth: Berth, now: number): Berth | undefined {
    const { berths, nodes, pools, registrar, finisher } = this.#parts;
    const node = nodes.nodes.get(berth.node);
    const pool = pools.get(berth.poolKey);
    if (pool && isBackingOff(pool.starts, berth.node) && hasWorked(berth, now)) {
      pools.apply(pool.key, { type: "berth-worked", node: berth.node, createdAt: berth.createdAt });
    }
    const verdict = verdictOn(berth, {
      now,
      closure: node?.closure,
      agentAwayMs: nodes.agents.has(berth.node) ? undefined : now - (node?.agentAwaitedSince ?? 0),
      poolRemoved: !pool && pools.isRemoved(berth.poolKey),
      revision: shapeOf(pool)?.revision,
    });
    if (verdict.action === "keep") {
      registrar.anticipate(berth);
      return berth;
    }
    finisher.carryOut(berth, verdict, now);
    return berths.get(berth.id);
  }

  /** Places and launches the berths that pools lack, retires those that they do not need, and asks for more room. */
  #meetDemand({ jobs }: Values, index: BerthIndex, now: number): void {
    const { nodes, pools, launcher, finisher, clearer, scouts } = this.#parts;
    const agentsConnected = now - this.#startedAt > AGENTS_CONNECT;
    const turn = Math.floor(now / TURN);
    const openNodes = openNodesOf(nodes, index, jobs.startsPerNode, now);
    const supplies = planSupply({
      pools: pools.all(),
      index,
      openNodes,
      before: this.#lastPass.supplies,
      idleMs: jobs.idleSeconds * SECOND,
      agentsConnected,
      turn,
      now,
    });
    const needs = launcher.launchPlaced(supplies, index);
    this.#lastPass = { index, openNodes, supplies, clearing: countByPool(needs) };

    for (const [key, { surplus, capacity }] of supplies) {
      for (const berth of surplus) finisher.retire(berth, "nothing needs it", now);
      pools.apply(key, { type: "capacity-decided", capacity });
    }
    clearer.pass(needs, now);
    if (agentsConnected) scouts.pass(this.#lastPass, needs.keys(), now);
    if (agentsConnected && turn !== this.#lastTurn) this.#consolidate(this.#lastPass, turn, now);
    this.#lastTurn = turn;
  }

  /** Retires the idle runners of a node that has no others, so that an autoscaler can remove it. */
  #consolidate({ index, openNodes, supplies }: Pass, turn: number, now: number): void {
    const { nodes, finisher } = this.#parts;
    // While berths are being placed, the room that the idle runners would move to may be taken at any moment.
    const isPlacing = supplies.values().some(({ placement }) => placement?.nodes.length || placement?.paced);
    if (isPlacing) return;
    const occupancy = occupancyOf(index, (poolKey) => supplies.get(poolKey)?.request, now);
    const node = nodeToEmpty(openNodes, occupancy, turn);
    if (!node) return;
    nodes.apply(node, "emptied");
    for (const berth of index.onNode(node).idle) finisher.retire(berth, "it keeps an otherwise empty node alive", now);
  }
}

function countByPool(needs: ReadonlyMap<string, ClearingNeed>): Map<string, number> {
  const counts = new Map<string, number>();
  for (const { berths } of needs.values()) {
    for (const { poolKey } of berths) counts.set(poolKey, (counts.get(poolKey) ?? 0) + 1);
  }
  return counts;
}
