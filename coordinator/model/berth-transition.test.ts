import * as fc from "fast-check";
import { expect, test } from "vitest";
import { stageSchema } from "../../shared/protocol/messages.ts";
import { berthAfter, completed, exited, JOB, seen, stage, started } from "../../test/fixtures/coordinator.ts";
import { type Berth, isNodeLost, jobOf } from "./berth.ts";
import { type BerthEvent, transition } from "./berth-transition.ts";

const plainEvents = [
  "pod-gone",
  "node-lost",
  "node-returned",
  "launch-unanswered",
  "registration-requested",
  "registration-delivered",
  "registration-removed",
  "removal-refused",
  "found-busy",
  "pods-removed",
].map((type) => ({ type }));

const anyEvent = fc.constantFrom(
  ...plainEvents,
  ...stageSchema.options.map(stage),
  ...[seen({ bound: false }), seen(), seen({ protected: true }), seen({ deleting: true }), exited(0), exited(137)],
  ...[started, completed(), completed("failed")],
  { type: "registration-made", runnerId: 1 },
  { type: "retired", reason: "nothing needs it" },
  { type: "settled", outcome: { kind: "done", message: "" } },
  { type: "settled", outcome: { kind: "lost", message: "the node was lost" } },
) as fc.Arbitrary<BerthEvent>;

/** Checks a rule on each step of random lives. */
async function always(rule: (before: Berth, event: BerthEvent, after: Berth, now: number) => void) {
  const lives = fc.property(fc.array(anyEvent, { maxLength: 16, size: "max" }), (events) => {
    let berth = berthAfter([]);
    for (const [now, event] of events.entries()) {
      const after = transition(berth, event, now);
      rule(berth, event, after, now);
      berth = after;
    }
  });
  await fc.assert(lives, { seed: 11, numRuns: 500 });
}

const progressOf = (berth: Berth) => (berth.phase === "ended" ? berth.last : berth);

test("a berth never returns to a phase in which it could register or be taken for idle", async () => {
  const rank = { starting: 0, idle: 0, retiring: 1, busy: 2, finishing: 3 };
  await always((before, _, after) => {
    expect(rank[progressOf(after).phase]).toBeGreaterThanOrEqual(rank[progressOf(before).phase]);
  });
});

test("a berth has ended exactly while its runner or its node is gone, and only an uncounted loss is undone", async () => {
  await always((before, event, after) => {
    const runnerIsGone = after.runnerPod.state === "gone" || after.runnerPod.view?.exit !== undefined;
    expect(after.phase === "ended").toBe(runnerIsGone || isNodeLost(after));
    const resumed = before.phase === "ended" && after.phase !== "ended";
    if (resumed) expect([event.type, before.outcome]).toEqual(["node-returned", undefined]);
  });
});

test("the outcome, the exit and what is known of the job are written once", async () => {
  const written = (berth: Berth) => {
    const job = jobOf(berth);
    return [berth.outcome, berth.runnerPod.view?.exit, job?.takenAt, job?.ref, job?.completion];
  };
  await always((before, _, after) => {
    const later = written(after);
    expect(later).toEqual(written(before).map((value, index) => value ?? later[index]));
  });
});

test("an event that comes twice changes nothing more, and a transition leaves its input alone", async () => {
  await always((_, event, after, now) => {
    const copy = structuredClone(after);
    expect(transition(after, event, now)).toEqual(copy);
    expect(after).toEqual(copy);
  });
});

test("a berth holds the fields of its present phase only", async () => {
  const common = Object.keys(berthAfter([]));
  const own = {
    starting: [],
    idle: ["since"],
    retiring: ["reason"],
    busy: ["job"],
    finishing: ["job", "since"],
    ended: ["last", "nodeLost", "podsRemoved", "since"],
  };
  await always((_before, _event, after) => {
    const fields = Object.keys(after).filter((field) => !common.includes(field));
    expect(fields.sort()).toEqual(own[after.phase]);
  });
});

test.each<[string, BerthEvent]>([
  ["the supervisor's report", stage("busy")],
  ["GitHub's message", started],
  ["the busy label", seen({ protected: true })],
  ["GitHub's refusal to remove its runner", { type: "found-busy" }],
])("a berth becomes busy on %s, even while it is retiring", (_, sign) => {
  expect(berthAfter([seen(), stage("idle"), sign]).phase).toBe("busy");
  expect(berthAfter([seen(), { type: "retired", reason: "" }, sign]).phase).toBe("busy");
});

test("a berth whose node returns goes on from what has happened meanwhile", () => {
  const away = berthAfter([seen(), stage("idle"), { type: "node-lost" }, started]);
  expect(away.phase).toBe("ended");
  expect(transition(away, { type: "node-returned" }, 1)).toMatchObject({ phase: "busy", job: { ref: JOB } });
});

test("a message that GitHub repeats returns the same berth, so that it is counted once", () => {
  const berth = berthAfter([seen(), started, completed()]);
  expect(transition(berth, started, 1)).toBe(berth);
  expect(transition(berth, completed(), 1)).toBe(berth);
});
