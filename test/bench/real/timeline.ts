// Where the time goes between the queue and a job's first step.
import type { Job } from "../../lab/github/index.ts";
import type { Real } from "../../lab/real.ts";
import { median } from "../stats.ts";

export class Timeline {
  readonly #boundAt = new Map<string, number>();
  readonly #jobs = new Map<string, Job[]>();

  constructor(real: Real) {
    real.observers.add(({ metadata, spec }) => {
      if (spec.nodeName && !this.#boundAt.has(metadata.name)) this.#boundAt.set(metadata.name, Date.now());
    });
  }

  add(pool: string, job: Job): void {
    this.#jobs.set(pool, [...(this.#jobs.get(pool) ?? []), job]);
  }

  /** For each pool, the median time from the queue to each milestone. */
  describe(): string[] {
    const milestones: Record<string, (job: Job) => number | undefined> = {
      "pod bound": (job) => this.#boundAt.get(job.runnerName ?? ""),
      "job taken": (job) => job.startedAt,
      "worker ready": (job) => job.step("Set up job").finishedAt,
      "first step": (job) => job.firstStepAt,
    };
    return [...this.#jobs].map(([pool, jobs]) => {
      const times = Object.entries(milestones).map(
        ([name, at]) => `${name} ${median(jobs.map((job) => (at(job) as number) - job.queuedAt))} ms`,
      );
      return `${pool}: ${times.join(", ")}`;
    });
  }
}
