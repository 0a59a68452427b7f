import { messageOf } from "../../shared/runtime/errors.ts";

const MOST_ATTEMPTS = 10;
/** After a miss, which is often due to another fault that is still under way. */
const RETRY_AFTER_MS = 1000;

/** The kinds of `count` faults, in order: each kind once, and then by weight. */
export function planFaults(kinds: Record<string, { weight: number }>, count: number, random: () => number): string[] {
  const plan: string[] = [];
  const names = Object.keys(kinds);
  while (plan.length < count) {
    const choices = plan.length < names.length ? names.filter((name) => !plan.includes(name)) : names;
    const tickets = choices.flatMap((name) => Array(kinds[name].weight).fill(name));
    plan.push(tickets[Math.floor(random() * tickets.length)]);
  }
  return plan;
}

interface Planned {
  kind: string;
  attempts: number;
  notBefore: number;
}

/** Injects planned faults, and counts those that took effect. One that missed is tried again. */
export class Injector {
  /** How many faults have taken effect. */
  effective = 0;
  readonly #plan: Planned[];
  readonly #waiting: Set<Planned>;
  readonly #underWay = new Set<Promise<void>>();
  readonly #inject: (kind: string) => Promise<void>;
  readonly #now: () => number;
  /** The planned kinds that have not taken effect yet, each with the reason. */
  readonly #unproven: Map<string, string>;

  /** `inject` rejects if the fault took no effect. */
  constructor(plan: string[], inject: (kind: string) => Promise<void>, now = () => performance.now()) {
    this.#plan = plan.map((kind) => ({ kind, attempts: 0, notBefore: 0 }));
    this.#waiting = new Set(this.#plan);
    this.#unproven = new Map(plan.map((kind) => [kind, "it was never tried"]));
    this.#inject = inject;
    this.#now = now;
  }

  get isDone(): boolean {
    return this.#waiting.size === 0 && this.#underWay.size === 0;
  }

  /** Starts the next fault within this share of the plan, if one is due. */
  keepUp(share: number): void {
    const reached = this.#plan.slice(0, Math.ceil(share * this.#plan.length));
    const fault = reached.find((each) => this.#waiting.has(each) && each.notBefore <= this.#now());
    if (!fault) return;
    this.#waiting.delete(fault);
    const attempt = this.#attempt(fault).finally(() => this.#underWay.delete(attempt));
    this.#underWay.add(attempt);
  }

  /** Waits for the faults that are under way. */
  async stop(): Promise<void> {
    await Promise.all(this.#underWay);
  }

  neverEffective(): string[] {
    return [...this.#unproven].map(([kind, reason]) => `the fault "${kind}" never took effect: ${reason}`);
  }

  async #attempt(fault: Planned): Promise<void> {
    fault.attempts++;
    try {
      await this.#inject(fault.kind);
      this.effective++;
      this.#unproven.delete(fault.kind);
    } catch (error) {
      if (this.#unproven.has(fault.kind)) this.#unproven.set(fault.kind, messageOf(error));
      fault.notBefore = this.#now() + RETRY_AFTER_MS;
      if (fault.attempts < MOST_ATTEMPTS) this.#waiting.add(fault);
    }
  }
}
