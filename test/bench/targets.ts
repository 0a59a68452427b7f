import type { Figure, Result } from "./result.ts";

export interface Target {
  text: string;
  /** The most that Berth's value may be. Undefined if the run lacks what it is compared with. */
  bound(figure: Figure, all: Result["figures"]): number | undefined;
}

const atMost = (bound: number): Target => ({ text: `at most ${bound}`, bound: () => bound });

const nearFloor = (text: string, bound: (floor: number) => number): Target => ({
  text,
  bound: ({ floor }) => (floor === null ? undefined : bound(floor)),
});

const timesFloor = (factor: number) => nearFloor(`at most ${factor} × the floor`, (floor) => factor * floor);

/** Against the peer named, or else the best one. */
const betterBy = (factor: number, peer?: string): Target => ({
  text: `${factor === 1 ? "no worse" : `${factor} × better`} than ${peer ?? "the best peer"}`,
  bound({ peers }) {
    const values = Object.entries(peers).flatMap(([name, value]) => (!peer || name === peer ? value : []));
    return values.length > 0 ? Math.min(...values) / factor : undefined;
  },
});

const linearFrom = (tenth: string): Target => ({
  text: `at most 10 × ${tenth}`,
  bound: (_, all) => all[tenth] && 10 * all[tenth].berth,
});

/** By benchmark and figure. They are meant for the default sizes. */
export const TARGETS: Record<string, Record<string, Target[]>> = {
  job: {
    plainStart: [timesFloor(1.4)],
    containerStart: [timesFloor(2)],
    step: [timesFloor(2.5)],
    whole: [betterBy(3)],
  },
  steps: {
    job: [timesFloor(1.35), betterBy(5)],
    step: [timesFloor(2), betterBy(8)],
    stepWithManyFiles: [timesFloor(2)],
  },
  burst: {
    p95: [betterBy(10, "arc"), betterBy(2, "arc-tuned"), betterBy(2, "arc-sharded"), timesFloor(1.5)],
    writes: [atMost(4), betterBy(3)],
  },
  cold: { p50: [nearFloor("within 150 ms of the floor", (floor) => floor + 150), betterBy(1)] },
  crowded: { failed: [atMost(0)], neighboursPreempted: [atMost(0)], makespan: [betterBy(1)] },
  scale: {
    coordinatorRss: [atMost(256), linearFrom("coordinatorRssTenth")],
    placement: [atMost(50), linearFrom("placementTenth")],
  },
  failover: { clean: [atMost(5000)], crash: [atMost(20_000)] },
  footprint: { agentRss: [atMost(90)], agentIdleCpu: [atMost(0.5)], supervisorRss: [atMost(50)] },
};
