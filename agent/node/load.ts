import { currentLoad, mem } from "systeminformation";
import type { Advert } from "../../shared/protocol/messages.ts";

/** The whole node's use since the previous call, which is what a container sees in /proc. It starts no process. */
export async function measureLoad(): Promise<Advert["load"]> {
  const [cpu, memory] = await Promise.all([currentLoad(), mem()]);
  return { cpu: cpu.currentLoad / 100, memory: 1 - memory.available / memory.total };
}
