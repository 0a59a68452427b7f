import type { Pool } from "../../../shared/config/schema.ts";
import { addressOf } from "../../../shared/github/address.ts";
import { type Clock, MINUTE } from "../../../shared/runtime/time.ts";

const GITHUB_LIMIT = 1500;
const WINDOW = 5 * MINUTE;

const limitOf = ({ github }: Pool) => github.registrationsPer5Minutes ?? GITHUB_LIMIT;

/** Keeps registrations within GitHub's limit, which all pools of one GitHub URL share. */
export class Allowance {
  readonly #clock: Clock;
  /** The times of recent registrations, by GitHub URL. */
  readonly #times = new Map<string, number[]>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  isHalfLeft(pool: Pool): boolean {
    return this.#recent(pool).length <= limitOf(pool) / 2;
  }

  /** Counts one registration, or throws if the limit has been reached. */
  take(pool: Pool): void {
    const recent = this.#recent(pool);
    if (recent.length >= limitOf(pool)) {
      throw new Error(
        `GitHub allows ${limitOf(pool)} registrations in 5 minutes; its support can raise that, then raise github.registrationsPer5Minutes`,
      );
    }
    recent.push(this.#clock());
  }

  /** For a registration that failed, which GitHub does not count. */
  giveBack(pool: Pool): void {
    this.#recent(pool).pop();
  }

  #recent({ github }: Pool): number[] {
    const { url } = addressOf(github.url);
    const now = this.#clock();
    const times = this.#times.get(url) ?? [];
    this.#times.set(url, times);
    while ((times[0] ?? now) <= now - WINDOW) times.shift();
    return times;
  }
}
