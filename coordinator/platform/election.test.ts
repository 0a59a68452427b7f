import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { KubeError } from "../../shared/kube/client.ts";
import { createLogger } from "../../shared/runtime/log.ts";
import { SECOND } from "../../shared/runtime/time.ts";
import { Candidate } from "./election.ts";

beforeEach(() => void vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] }));
afterEach(() => void vi.useRealTimers());

/** An API server that holds one Lease, and refuses a write that is based on an old version. */
function cluster() {
  const server = { lease: undefined as any, version: 0 };
  function join(identity: string) {
    const network = { down: false, delayMs: 0 };
    async function write(_: string, lease: any) {
      if (network.down) throw new Error("no answer");
      if (lease.metadata.resourceVersion !== server.lease?.metadata.resourceVersion)
        throw new KubeError(409, "conflict");
      server.lease = { ...lease, metadata: { resourceVersion: String(++server.version) } };
      vi.advanceTimersByTime(network.delayMs);
      return server.lease;
    }
    const terms: AbortSignal[] = [];
    const candidate = new Candidate({
      kube: { get: async () => server.lease, create: write, replace: write },
      log: createLogger("silent"),
      signal: new AbortController().signal,
      anchors: { own: (_, object) => object },
      namespace: "berth",
      name: "lease",
      identity,
      lead: (signal) => terms.push(signal),
    });
    candidate.observe(server.lease);
    const leads = () => terms.some(({ aborted }) => !aborted);
    async function leadsAfter(ms: number) {
      vi.advanceTimersByTime(ms);
      await candidate.pass();
      return leads();
    }
    return { candidate, network, terms, leads, leadsAfter };
  }
  return { server, join };
}

test("of two replicas that find no Lease, one leads", async () => {
  const { join } = cluster();
  const replicas = [join("a"), join("b")];
  expect(await Promise.all(replicas.map((replica) => replica.leadsAfter(0)))).toEqual([true, false]);
});

test("a leader renews every 3 s within one term, and a rival that sees the renewals waits", async () => {
  const { server, join } = cluster();
  const a = join("a");
  await a.leadsAfter(0);
  const b = join("b");
  for (let second = 1; second <= 30; second++) {
    expect(await a.leadsAfter(SECOND)).toBe(true);
    b.candidate.observe(server.lease);
    expect(await b.leadsAfter(0)).toBe(false);
  }
  expect([server.version, a.terms.length]).toEqual([11, 1]);
});

test("a leader that cannot renew stops after 10 s, and a rival begins only after 15 s", async () => {
  const { join } = cluster();
  const a = join("a");
  await a.leadsAfter(0);
  const b = join("b");
  a.network.down = true;
  expect([await a.leadsAfter(10 * SECOND - 1), await a.leadsAfter(1)]).toEqual([true, false]);
  expect([await b.leadsAfter(5 * SECOND), await b.leadsAfter(1)]).toEqual([false, true]);
});

test("a rival whose watch is silent cannot take a Lease that is being renewed", async () => {
  const { join } = cluster();
  const a = join("a");
  await a.leadsAfter(0);
  const b = join("b");
  for (let round = 0; round < 12; round++) {
    expect([await a.leadsAfter(3 * SECOND), await b.leadsAfter(0)]).toEqual([true, false]);
  }
});

test.each([
  [", the leader creates it again, and no rival takes it first", false, [false, true]],
  [" and the leader is dead, a rival begins after 15 s", true, [true, false]],
])("if the Lease is deleted%s", async (_, isDead, expected) => {
  const { server, join } = cluster();
  const a = join("a");
  await a.leadsAfter(0);
  const b = join("b");
  server.lease = undefined;
  a.network.down = isDead;
  for (let second = 1; second <= 15; second++) {
    for (const { candidate } of [a, b]) candidate.observe(server.lease);
    expect(await b.leadsAfter(SECOND)).toBe(false);
    await a.leadsAfter(0);
  }
  expect([await b.leadsAfter(1), a.leads()]).toEqual(expected);
  expect(a.terms).toHaveLength(1);
});

test("an answer that comes after the deadline begins no term", async () => {
  const a = cluster().join("a");
  a.network.delayMs = 10 * SECOND;
  await a.leadsAfter(0);
  expect(a.terms).toEqual([]);
});

test("a leader stops as soon as it sees another holder", async () => {
  const a = cluster().join("a");
  await a.leadsAfter(0);
  a.candidate.observe({ metadata: { resourceVersion: "9" }, spec: { holderIdentity: "b" } });
  expect(a.leads()).toBe(false);
});

test("a restarted leader takes its own Lease at once, and so does a rival once the leader has resigned", async () => {
  const { join } = cluster();
  await join("a").leadsAfter(0);
  const restarted = join("a");
  expect(await restarted.leadsAfter(0)).toBe(true);
  await restarted.candidate.resign();
  expect([await restarted.leadsAfter(SECOND), await join("b").leadsAfter(0)]).toEqual([false, true]);
});
