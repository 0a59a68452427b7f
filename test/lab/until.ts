import { setTimeout as sleep } from "node:timers/promises";

/**
 * Asks until the answer is truthy, and returns it. A throw counts as "not yet". The limit only ends a test that would
 * hang: it is far above what the wait should take, and asserts nothing about speed.
 */
export async function until<T>(
  what: string,
  check: () => T | Promise<T>,
  limitMs = 90_000,
): Promise<Exclude<NonNullable<T>, false | 0 | "">> {
  const deadline = performance.now() + limitMs;
  for (let pause = 10; ; pause = Math.min(250, pause * 1.3)) {
    let cause: unknown;
    try {
      const answer = await check();
      if (answer) return answer as never;
    } catch (error) {
      cause = error;
    }
    if (performance.now() > deadline) throw new Error(`Gave up waiting until ${what}`, { cause });
    await sleep(pause);
  }
}
