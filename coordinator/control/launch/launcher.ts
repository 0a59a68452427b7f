import { minus, shortOf } from "../../../shared/pods/room.ts";
import type { LaunchAnswer } from "../../../shared/protocol/messages.ts";
import type { Outcome } from "../../../shared/protocol/status.ts";
import { messageOf } from "../../../shared/runtime/errors.ts";
import type { Logger } from "../../../shared/runtime/log.ts";
import { type Clock, SECOND } from "../../../shared/runtime/time.ts";
import type { BerthIndex } from "../../decide/berth-index.ts";
import type { ClearingNeed } from "../../decide/clearing.ts";
import type { StandDownCause } from "../../decide/scouts.ts";
import type { Supply } from "../../decide/supply.ts";
import { type Berth, newBerth } from "../../model/berth.ts";
import { newId } from "../../model/ids.ts";
import { type PoolState, shapeOf } from "../../model/pool/pool.ts";
import type { Shape } from "../../model/shape.ts";
import type { Anchors } from "../../platform/anchors.ts";
import type { BerthStore } from "../../state/berths.ts";
import type { Agent, NodeStore } from "../../state/nodes.ts";
import type { PoolStore } from "../../state/pools.ts";

interface Parts {
  log: Logger;
  clock: Clock;
  anchors: Pick<Anchors, "own">;
  berths: Pick<BerthStore, "add" | "apply" | "forget">;
  nodes: Pick<NodeStore, "agents">;
  pools: Pick<PoolStore, "all" | "apply">;
  scouts: { standDown(cause: StandDownCause): void };
  metrics: { countOutcome(pool: string, outcome: Outcome["kind"]): void };
  wake: () => void;
}

const LAUNCH_TIMEOUT = 20 * SECOND;

/** Asks agents to create the runner pods of the berths that have been placed. */
export class Launcher {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** Launches each berth whose room is free, and adds it to the index. Returns, by node, those that need clearing. */
  launchPlaced(supplies: ReadonlyMap<string, Supply>, index: BerthIndex): Map<string, ClearingNeed> {
    const { nodes, pools } = this.#parts;
    const needs = new Map<string, ClearingNeed>();
    for (const pool of pools.all()) {
      const shape = shapeOf(pool);
      for (const node of supplies.get(pool.key)?.placement?.nodes ?? []) {
        const agent = nodes.agents.get(node);
        if (!shape || !agent) continue;
        const free = index.freeRoom(node, agent.advert);
        const need = needs.get(node);
        if (!shortOf(shape.room, free)) {
          index.add(this.#launch(pool, shape, node, agent, index.uncounted(node, agent.advert)));
          if (need) need.free = minus(free, shape.room);
        } else if (need) {
          need.berths.push({ poolKey: pool.key, shape });
        } else {
          const { reclaimable, fillers } = agent.advert;
          const berths: ClearingNeed["berths"] = [{ poolKey: pool.key, shape }];
          needs.set(node, { free, reclaimable, fillers: fillers.room, fillerKinds: fillers.kinds, berths });
        }
      }
    }
    return needs;
  }

  /** `uncounted` are the earlier launches on the node whose pods the agent may not have seen yet. */
  #launch({ key, config }: PoolState, shape: Shape, node: string, { link }: Agent, uncounted: Berth[]): Berth {
    const { log, clock, anchors, berths } = this.#parts;
    const { namespace, revision, room } = shape;
    const id = newId(config.name);
    const berth = newBerth({
      id,
      poolKey: key,
      pool: config.name,
      namespace,
      node,
      revision,
      room,
      createdAt: clock(),
    });
    berths.add(berth);
    log.debug({ pool: config.name, berth: id, node }, "launched");

    const pending = Object.fromEntries(uncounted.map((each) => [each.id, each.room]));
    const request = { id, room, pod: anchors.own(namespace, shape.runner), pending };
    // "lease" is this call's name on the link, which agents of every release know.
    link.call("lease", request, LAUNCH_TIMEOUT).then(
      (answer) => this.#takeAnswer(berth, answer),
      (error: unknown) => {
        log.debug({ berth: id, node }, `a launch got no answer: ${messageOf(error)}`);
        berths.apply(id, { type: "launch-unanswered" });
      },
    );
    return berth;
  }

  #takeAnswer({ id, poolKey, pool, node, createdAt }: Berth, answer: LaunchAnswer): void {
    if (answer.accepted) return;
    const { berths, pools, scouts, metrics, wake } = this.#parts;
    berths.forget(id);
    if (answer.message.includes("exceeded quota")) scouts.standDown("quota-full");
    if (answer.cause === "node") {
      metrics.countOutcome(pool, "refused");
      pools.apply(poolKey, { type: "node-refused", node, createdAt });
    } else {
      metrics.countOutcome(pool, "failed-to-start");
      const message = `the cluster refuses the runner pod: ${answer.message.replace(` "${id}"`, "")}`;
      pools.apply(poolKey, { type: "berth-failed", createdAt, message });
    }
    wake();
  }
}
