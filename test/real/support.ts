import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { afterAll, beforeAll, beforeEach, expect, onTestFailed, onTestFinished } from "vitest";
import type { Job } from "../lab/github/index.ts";
import { Real } from "../lab/real.ts";

/** One release for the whole file. The result is usable inside tests and later hooks. */
export function useRelease(name: string, values?: object, github?: Parameters<typeof Real.start>[1]): { real: Real } {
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

/** A door for jobs to wait at: `wait` is a shell command that ends when `open` is called. */
export async function gate() {
  const opened = Promise.withResolvers<void>();
  const server = createServer((_, response) => void opened.promise.then(() => response.end()));
  await once(server.listen(0, "10.77.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://10.77.0.1:${(server.address() as AddressInfo).port}/`;
  return { wait: `echo waiting; wget -qO- ${url}`, open: () => opened.resolve() };
}

export const GLIBC = { container: { image: "lab.test/glibc:1" } };
