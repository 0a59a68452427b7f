/** The nearest-rank percentile, so always a value that was measured. `share` is from 0 to 1. */
export function percentile(values: number[], share: number): number {
  const value = values.toSorted((a, b) => a - b)[Math.max(0, Math.ceil(share * values.length) - 1)];
  if (value === undefined) throw new Error("Nothing was measured");
  return value;
}

/** Of an even count, the mean of the middle two. */
export const median = (values: number[]): number =>
  (percentile(values, 0.5) -
    percentile(
      values.map((value) => -value),
      0.5,
    )) /
  2;

export const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

/** To four significant digits. */
export const rounded = (value: number): number => Number(value.toPrecision(4));

/** Each side once a round, and each round begins with another, so that drift and order favour none. */
export function* turns<T>(sides: T[], rounds: number): Generator<[side: T, round: number]> {
  for (let round = 0; round < rounds; round++) {
    for (const index of sides.keys()) yield [sides[(index + round) % sides.length] as T, round];
  }
}

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const begunAt = performance.now();
  await work();
  return performance.now() - begunAt;
}
