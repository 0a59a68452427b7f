/** A pause that doubles with each round of failures. */
export interface Backoff {
  readonly rounds: number;
  readonly failedAt: number;
  readonly until: number;
}

export interface BackoffPolicy {
  firstMs: number;
  longestMs: number;
  /** A failure that comes this long after the last pause has ended counts as the first again. */
  resetAfterMs?: number;
}

/**
 * Counts the failure of an attempt that began at `startedAt`. Attempts that began before the latest failure belong to
 * its round, so fifty berths that fail together lengthen the pause once.
 */
export function afterFailure(
  before: Backoff | undefined,
  startedAt: number,
  now: number,
  { firstMs, longestMs, resetAfterMs = Number.POSITIVE_INFINITY }: BackoffPolicy,
): Backoff {
  if (before && !isNewRound(before, startedAt)) return before;
  const rounds = before && now - before.until < resetAfterMs ? before.rounds : 0;
  return { rounds: rounds + 1, failedAt: now, until: now + Math.min(longestMs, firstMs * 2 ** rounds) };
}

/** Only an attempt that began after the latest failure can show whether its cause is still there. */
export const isNewRound = ({ failedAt }: Backoff, startedAt: number): boolean => startedAt >= failedAt;

export const isPaused = (backoff: Backoff | undefined, now: number): boolean => now < (backoff?.until ?? 0);
