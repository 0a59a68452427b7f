import { expect, test } from "vitest";
import { closureOf } from "./node-standing.ts";

const node = (...keys: string[]) => ({
  metadata: { labels: { "berth.dev/enabled": "true" } },
  spec: { unschedulable: keys.length > 1, taints: keys.map((key) => ({ key, effect: "NoSchedule" })) },
  status: { conditions: [{ type: "Ready", status: "True" }] },
});

test("a spot notice gives its deadline even on a node that is draining too", () => {
  expect(closureOf(node("karpenter.sh/disrupted", "aws-node-termination-handler/spot-itn"))).toMatchObject({
    kind: "draining",
    noticeMs: 120_000,
  });
});

test.for(["DeletionCandidateOfClusterAutoscaler", "kubernetes.azure.com/scalesetpriority", "constructor"])(
  "the taint %s closes no node",
  (key) => {
    expect(closureOf(node(key))).toBeUndefined();
  },
);
