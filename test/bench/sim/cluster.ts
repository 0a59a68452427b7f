import { nodes as someNodes } from "../../lab/sim/index.ts";

export type Cluster = ReturnType<typeof clusterOf>;

/** A pool for every 20 nodes, and 10 berths a node. Pools have four sizes, and every fifth needs one of two zones. */
export function clusterOf(size: number) {
  const zone = (index: number) => ({ zone: index % 2 ? "b" : "a" });
  return {
    nodes: someNodes(size, { cpu: 32, memory: "128Gi" }).map((node, index) => ({ ...node, labels: zone(index) })),
    pools: Array.from({ length: Math.ceil(size / 20) }, (_, index) => {
      const cpu = 1 + (index % 4);
      const nodeSelector = index % 5 === 4 ? zone(index) : {};
      return { name: `pool-${index}`, requests: { cpu, memory: `${2 * cpu}Gi` }, nodeSelector };
    }),
    berths: 10 * size,
    /** How many jobs arrive at once. */
    wave: Math.ceil(size / 2),
  };
}
