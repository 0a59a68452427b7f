import { expect, test } from "vitest";
import type { Trouble } from "../../shared/pods/pod-trouble.ts";
import type { Outcome } from "../../shared/protocol/status.ts";
import { EXIT } from "../../shared/protocol/supervision.ts";
import { berthAfter, completed, exited, seen, stage } from "../../test/fixtures/coordinator.ts";
import type { BerthEvent } from "../model/berth-transition.ts";
import { consequencesOf } from "./consequences.ts";
import { outcomeOf } from "./outcome.ts";

type Case = [what: string, kind: Outcome["kind"], events: BerthEvent[], message?: string];

const gone: BerthEvent = { type: "pod-gone" };
const nodeLost: BerthEvent = { type: "node-lost" };
const killed = (kind: Trouble["kind"], message: string) => exited(137, "", { trouble: { kind, message } });
const troubled = (kind: Trouble["kind"], message: string) => seen({ trouble: { kind, message } });

test.each<Case>([
  ["the job fails by itself", "done", [completed("failed"), exited(EXIT.done)]],
  ["the agent deletes the pod after the exit", "done", [exited(EXIT.done), exited(137, "", { deleting: true }), gone]],
  ["the pod goes after GitHub has the result", "done", [completed(), gone]],
  ["the job succeeds on a node that is cut off", "done", [nodeLost, completed()]],
  ["the job fails before its node is lost", "done", [completed("failed"), nodeLost]],
  ["GitHub gives the job up on a lost node", "lost", [nodeLost, completed("failed")], "the node n1 was lost"],
  ["the pod vanishes", "lost", [gone], "the pod was deleted"],
  ["the pod is preempted", "lost", [exited(137, "", { deleting: true, disruption: "preempted" })], "preempted"],
  ["a spot notice stops the job", "lost", [stage("stopped"), completed("failed"), gone], "n1 was going away"],
  ["the node is under pressure", "lost", [killed("evicted", "The node was low on resource: memory")], "low on"],
  ["the job fills its disk", "crashed", [killed("evicted", "Usage of EmptyDir exceeds the limit")], "EmptyDir"],
  ["the job runs out of memory", "crashed", [killed("oom", "killed")], "give it more memory"],
  ["the runner dies", "crashed", [exited(EXIT.crashed, "the runner was killed")], "the runner was killed"],
  ["the supervisor dies", "crashed", [exited(9)], "exited with 9"],
])("with a job, when %s, the outcome is %s", (_, kind, events, message = "") => {
  const berth = berthAfter([seen(), stage("busy"), ...events]);
  expect(outcomeOf(berth)).toEqual({ kind, message: expect.stringContaining(message) });
});

test.each<Case>([
  ["the scheduler refuses the pod", "refused", [troubled("unschedulable", "full")], "full"],
  ["the kubelet rejects the pod", "refused", [killed("rejected", "OutOfcpu")], "OutOfcpu"],
  ["the image cannot be pulled", "failed-to-start", [troubled("image", "no image")], "imagePullSecrets"],
  ["the runner is too old", "failed-to-start", [stage("idle"), exited(EXIT.outdated)], "newer runner.image"],
  ["the runner dies", "failed-to-start", [exited(2)], "exited with 2"],
  ["we retire it", "unused", [{ type: "retired", reason: "" }, exited(143)]],
  ["a drain deletes its pod", "unused", [seen({ deleting: true }), exited(143)]],
  ["it is evicted", "unused", [killed("evicted", "pressure")]],
  ["its pod vanishes", "unused", [gone]],
  ["its node is lost", "unused", [nodeLost]],
])("without a job, when %s, the outcome is %s", (_, kind, events, message = "") => {
  expect(outcomeOf(berthAfter([seen(), ...events]))).toEqual({ kind, message: expect.stringContaining(message) });
});

function consequences(kind: Outcome["kind"], { message = "", revision = "r1", hadPausePods = false } = {}) {
  const all = consequencesOf(berthAfter([seen()]), { kind, message }, { revision, hadPausePods });
  return all.map((each) => (each.type === "tell-pool" ? each.event.type : each.type));
}

test("only a lost job is re-run, and only a berth of the present revision tells its pool anything", () => {
  expect(consequences("lost")).toEqual(["report", "rerun"]);
  expect(consequences("crashed")).toEqual(["report"]);
  expect(consequences("done")).toEqual(["report", "berth-worked"]);
  expect(consequences("failed-to-start")).toEqual(["report", "berth-failed"]);
  expect(consequences("failed-to-start", { revision: "r2" })).toEqual(["report"]);
});

test("room that a scout may have taken pauses the node, and counts against neither the node nor the pool", () => {
  expect(consequences("refused", { message: "Insufficient cpu", hadPausePods: true })).toEqual(["pause-node"]);
  expect(consequences("refused", { message: "Insufficient cpu" })).toEqual(["report", "node-refused"]);
  expect(consequences("refused", { message: "taint", hadPausePods: true })).toEqual(["report", "node-refused"]);
});
