import { once } from "node:events";
import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { eventFor } from "./event.ts";
import { parseWorkflow } from "./read.ts";
import { runWorkflow } from "./run.ts";

const ANY = "runs-on: x, steps: [{ run: x }]";

/** `endings` says, by name, how a job ends. `hang` lasts until the job is cancelled, and the default is success. */
async function run(jobs, endings = {}, interrupt = new AbortController().signal) {
  const workflow = await parseWorkflow({ file: "ci.yml", text: `jobs:${jobs}` });
  const seen = { specs: {}, lines: [], peak: 0 };
  let busy = 0;
  async function execute(spec, cancel) {
    seen.specs[spec.name] = spec;
    seen.peak = Math.max(seen.peak, ++busy);
    const ending = endings[spec.name];
    await (ending === "hang" ? once(cancel, "abort") : setImmediate());
    busy--;
    return { result: ending === "hang" ? "canceled" : "succeeded", outputs: {}, ...(ending === "hang" ? {} : ending) };
  }
  const given = { id: 7, workflow, event: eventFor(workflow, {}), repository: "acme/shop", github: {}, secrets: {} };
  const ok = await runWorkflow(
    { ...given, vars: { POOL: "big" } },
    { execute, print: (line) => seen.lines.push(line) },
    interrupt,
  );
  return { ok, ...seen, queued: Object.keys(seen.specs) };
}

const FAILED = { result: "failed" };

test("a matrix comes from an earlier job's output, and decides labels, names and time-outs", async () => {
  const { ok, specs, queued } = await run(
    `
  test:
    needs: plan
    name: on \${{ matrix.os }}
    strategy: { matrix: "\${{ fromJSON(needs.plan.outputs.matrix) }}" }
    runs-on: ["\${{ matrix.os }}", "\${{ vars.POOL }}-\${{ strategy.job-index }}"]
    timeout-minutes: \${{ strategy.job-total }}
    steps: [{ run: x }]
  plan: { ${ANY} }`,
    { plan: { outputs: { matrix: '{"os":["a","b"]}' } } },
  );
  expect([ok, queued]).toEqual([true, ["plan", "on a", "on b"]]);
  expect(specs["on b"]).toMatchObject({
    labels: ["b", "big-1"],
    timeoutMinutes: 2,
    runId: 7,
    contexts: { matrix: { os: "b" }, needs: { plan: { result: "success" } } },
  });
});

test("status functions see every ancestor, and a condition without one needs success", async () => {
  const { ok, queued } = await run(
    `
  a: { ${ANY} }
  plain: { needs: a, ${ANY} }
  truthy: { needs: a, if: "github.event_name == 'push'", ${ANY} }
  always: { needs: a, if: "always()", ${ANY} }
  after-always: { needs: always, ${ANY} }
  rescue: { needs: plain, if: "\${{ failure() && needs.plain.result == 'skipped' }}", ${ANY} }
  cancelled: { needs: a, if: "cancelled()", ${ANY} }
  folded:
    if: >-
      \${{ github.event_name == 'release' ||
          false }}
    runs-on: x
    steps: [{ run: x }]`,
    { a: FAILED },
  );
  expect([ok, queued]).toEqual([false, ["a", "always", "rescue"]]);
});

test("a skipped job skips those that need it, and the workflow succeeds", async () => {
  const { ok, lines } = await run(`\n  a: { if: false, ${ANY} }\n  b: { needs: a, ${ANY} }`);
  expect([ok, lines]).toEqual([true, ["a: skipped", "b: skipped"]]);
});

test("fail-fast cancels a matrix's running jobs, never queues its waiting ones, and spares other jobs", async () => {
  const { ok, lines, queued } = await run(
    `
  m: { strategy: { max-parallel: 2, matrix: { n: [1, 2, 3] } }, ${ANY} }
  report: { needs: m, if: "always() && needs.m.result == 'failure'", ${ANY} }`,
    { "m (1)": "hang", "m (2)": FAILED },
  );
  expect([ok, queued]).toEqual([false, ["m (1)", "m (2)", "report"]]);
  expect(new Set(lines)).toEqual(new Set(["m (1): canceled", "m (2): failed", "m (3): canceled", "report: succeeded"]));
});

test("without fail-fast all of a matrix runs, at most max-parallel at once", async () => {
  const strategy = "{ fail-fast: false, max-parallel: 2, matrix: { n: [1, 2, 3, 4] } }";
  const { ok, queued, peak } = await run(`\n  m: { strategy: ${strategy}, ${ANY} }`, { "m (1)": FAILED });
  expect([ok, queued.length, peak]).toEqual([false, 4, 2]);
});

test("a failure under continue-on-error counts as success, and a matrix's outputs are merged", async () => {
  const { ok, specs } = await run(
    `
  m: { strategy: { max-parallel: 1, matrix: { n: [1, 2] } }, continue-on-error: "\${{ matrix.n == 1 }}", ${ANY} }
  next: { needs: m, ${ANY} }`,
    { "m (1)": { ...FAILED, outputs: { a: "1", b: "" } }, "m (2)": { outputs: { a: "", b: "2" } } },
  );
  expect([ok, specs.next.contexts.needs]).toEqual([true, { m: { result: "success", outputs: { a: "1", b: "2" } } }]);
});

test.each([
  [`strategy: { matrix: "\${{ fromJSON('') }}" }\n    runs-on: x`, /^bad: failed: ci.yml:4: jobs.bad.strategy: .*JSON/],
  ["runs-on: ${{ vars.NONE }}", /^bad: failed: ci.yml:4: jobs.bad.runs-on: expected at least one label/],
  ["runs-on: { group: big }", /^bad: failed: ci.yml:4: jobs.bad.runs-on: expected at least one label/],
])("an expression's fault %# fails its job alone, with the file and line", async (fields, message) => {
  const { ok, lines } = await run(`\n  bad:\n    steps: [{ run: x }]\n    ${fields}\n  good: { ${ANY} }`);
  expect([ok, lines]).toEqual([false, [expect.stringMatching(message), "good: succeeded"]]);
});

test("after an interrupt no job is queued", async () => {
  const { ok, queued } = await run(
    `\n  a: { ${ANY} }\n  b: { needs: a, if: "always()", ${ANY} }`,
    {},
    AbortSignal.abort(),
  );
  expect([ok, queued]).toEqual([false, []]);
});
