import type { Advert } from "../../shared/protocol/messages.ts";
import { pause, SECOND } from "../../shared/runtime/time.ts";

type Load = Advert["load"];

const SAMPLE_EVERY = 10 * SECOND;

/** Steps of 2%, so that a node whose load barely changes sends no new advert. */
const rounded = (share: number) => Math.round(share * 50) / 50 || 0;

/** Measures the node's load until the signal aborts. */
export async function sampleLoad(
  measure: () => Promise<Load>,
  onSample: (load: Load) => void,
  signal: AbortSignal,
): Promise<void> {
  // The first measurement is the average since boot, and is dropped.
  await measure();
  await pause(SECOND, signal);
  while (!signal.aborted) {
    const { cpu, memory } = await measure();
    onSample({ cpu: rounded(cpu), memory: rounded(memory) });
    await pause(SAMPLE_EVERY, signal);
  }
}
