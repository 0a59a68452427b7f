import { expect, test } from "vitest";
import { tenantOf, vacancyOf } from "./vacancy.ts";

const own = { namespace: "jobs", anchor: "berth-anchor" };
const pod = (metadata: object, spec: object) => ({
  metadata: { namespace: "default", ...metadata },
  spec: { containers: [{ name: "c", resources: { requests: { cpu: "1" } } }], ...spec },
});
const ours = (role: string, priority: number) =>
  pod({ namespace: "jobs", labels: { "berth.dev/role": role }, ownerReferences: [{ name: own.anchor }] }, { priority });
const labelled = { labels: { app: "filler" } };

test.for([
  ["our scout", ours("scout", -5), [1000, 0, 0]],
  ["our usher", ours("usher", 0), [1000, 0, 0]],
  ["our runner", ours("runner", 1e6), [0, 0, 0]],
  ["a neighbour", pod(labelled, { priority: 0 }), [0, 0, 0]],
  ["a filler", pod(labelled, { priority: -1 }), [1000, 1000, 1]],
  ["a filler without labels", pod({}, { priority: -1 }), [1000, 1000, 0]],
  ["a filler that is slow to leave", pod(labelled, { priority: -1, terminationGracePeriodSeconds: 600 }), [0, 0, 0]],
  ["a DaemonSet's pod", pod({ ...labelled, ownerReferences: [{ kind: "DaemonSet" }] }, { priority: -1 }), [0, 0, 0]],
])("the room of %s is reclaimable only if it can be cleared", ([, tenant, expected]) => {
  const { free, reclaimable, fillers } = vacancyOf({ status: { allocatable: { cpu: "4" } } }, [tenantOf(tenant, own)]);
  expect([free.cpu, reclaimable.cpu ?? 0, fillers.room.cpu ?? 0, fillers.kinds.length]).toEqual([3000, ...expected]);
});
