import { afterAll, beforeAll, expect, onTestFailed, beforeEach } from "vitest";
import type { GitHubOptions, Job } from "../lab/github/index.ts";
import { Real } from "../lab/real.ts";

/** One release for the whole file. The result is usable inside tests and later hooks. */
export function useRelease(name: string, values?: object, github?: GitHubOptions): { real: Real } {
  const holder = {} as { real: Real };
  beforeAll(async () => {
    holder.real = await Real.start(name, github);
    if (values) await holder.real.install(values);
  });
  beforeEach(() =>
    onTestFailed(async () => console.error((await holder.real.logs()).split("\n").slice(-25).join("\n"))),
  );
  afterAll(() => holder.real?.stop());
  return holder;
}

export function expectSuccess(...jobs: Job[]): void {
  for (const job of jobs) expect(job.result, job.log).toBe("succeeded");
}

export const sized = (cpu: string, memory = "64Mi") => ({ resources: { requests: { cpu, memory } } });
