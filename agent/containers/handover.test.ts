import { expect, test } from "vitest";
import { nextHandover } from "./handover.ts";

const [FULL, NONE] = [
  { cpu: "2", memory: "1Gi" },
  { cpu: "0", memory: "0" },
];
const runner = (requests: any) => ({
  metadata: { name: "r" },
  spec: { containers: [], initContainers: [{ name: "room", resources: { requests } }] },
});
const workflow = (asked: object, allocatedResources: object, reason?: string, phase = "Running"): any => ({
  metadata: { name: "w", annotations: { "berth.dev/grow": JSON.stringify({ job: FULL }) } },
  spec: { containers: [{ name: "job", resources: { requests: asked } }] },
  status: {
    phase,
    containerStatuses: [{ name: "job", allocatedResources }],
    conditions: reason ? [{ type: "PodResizePending", reason }] : [],
  },
});

test.for<[string, object, any, string | undefined]>([
  ["before the pod runs", FULL, workflow(NONE, NONE, undefined, "Pending"), undefined],
  ["once it runs", FULL, workflow(NONE, NONE), "grow"],
  ["before the kubelet has judged the grow", FULL, workflow(FULL, NONE), undefined],
  ["when the grow is deferred", FULL, workflow(FULL, NONE, "Deferred"), "shrink"],
  ["when it is applied", FULL, workflow(FULL, FULL), "shrink"],
  ["when it is infeasible, which the scheduler does not count", FULL, workflow(FULL, NONE, "Infeasible"), "stuck"],
  ["after the shrink", NONE, workflow(FULL, FULL), undefined],
  ["for a pod that is made again after the shrink", NONE, workflow(NONE, NONE), "grow"],
])("the hand-over's next step %s", ([, held, pod, step]) => {
  expect(nextHandover(runner(held), pod)?.step).toBe(step);
});
