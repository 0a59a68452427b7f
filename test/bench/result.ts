import { median, rounded } from "./stats.ts";

/** Less is better in every figure. */
export interface Figure {
  unit: string;
  berth: number;
  floor: number | null;
  peers: Record<string, number>;
}

export interface Result {
  name: string;
  figures: Record<string, Figure>;
  /** The size of the run and how each side was set up. */
  settings: Record<string, unknown>;
  /** What helps to read the figures. */
  notes: string[];
}

export const BERTH = "berth";
export const FLOOR = "floor";

/** Collects samples by figure and side. A figure's value is the median of its samples. */
export class Recorder {
  readonly settings: Record<string, unknown> = {};
  readonly #notes: string[] = [];
  readonly #figures = new Map<string, { unit: string; samples: Map<string, number[]> }>();

  /** `side` is `BERTH`, `FLOOR` or a peer's name. */
  add(name: string, unit: string, side: string, ...values: number[]): void {
    if (values.length === 0 || !values.every(Number.isFinite)) throw new Error(`${name} of ${side} was not measured`);
    const figure = this.#figures.get(name) ?? { unit, samples: new Map<string, number[]>() };
    this.#figures.set(name, figure);
    figure.samples.set(side, [...(figure.samples.get(side) ?? []), ...values]);
  }

  note(text: string): void {
    this.#notes.push(text);
  }

  result(name: string): Result {
    const figures: Result["figures"] = {};
    for (const [figure, { unit, samples }] of this.#figures) {
      const medians = [...samples].map(([side, values]): [string, number] => [side, rounded(median(values))]);
      const { berth, floor = null, ...peers } = Object.fromEntries(medians);
      if (berth === undefined) throw new Error(`${figure} of ${BERTH} was not measured`);
      figures[figure] = { unit, berth, floor, peers };
    }
    return { name, figures, settings: this.settings, notes: this.#notes };
  }
}

/** Progress goes to stderr, so that stdout holds only the result. */
export const say = (text: string): void => console.error(`[${Math.round(process.uptime())} s] ${text}`);
