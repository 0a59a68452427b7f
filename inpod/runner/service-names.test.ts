import * as fc from "fast-check";
import { expect, test } from "vitest";
import { nameServices, serviceKeysIn } from "./service-names.ts";

const literal = (lit: string) => ({ type: 0, file: 1, line: 2, col: 3, lit });
const settings = { type: 2, map: [{ Key: literal("image"), Value: literal("redis") }] };
const servicesNamed = (...keys: unknown[]) => ({ type: 2, map: keys.map((Key) => ({ Key, Value: settings })) });

function workerLog(jobServiceContainers: unknown, secretLines: string[] = []) {
  const message = JSON.stringify({ jobContainer: settings, jobServiceContainers, steps: [settings] }, null, 2);
  const masked = secretLines.reduce((text, line) => text.replaceAll(line, "***"), message);
  return `[INFO Worker] Job message:\n ${masked}\n[INFO JobRunner] Job ID 1\n`;
}

test.for<[string, string, (string | undefined)[]]>([
  ["both forms of a key", workerLog(servicesNamed(literal("db"), "my_cache")), ["db", "my_cache"]],
  ["a secret that is JSON", workerLog(servicesNamed(literal("db"), "b"), ["{", "}", "[", "],"]), ["db", "b"]],
  ["a secret that is a name", workerLog(servicesNamed(literal("db"), "postgres"), ["postgres"]), ["db", undefined]],
  ["a key that is an expression", workerLog(servicesNamed({ type: 3, expr: "matrix.db" }, "b")), [undefined, "b"]],
  ["services that are an expression", workerLog({ type: 3, expr: "fromJSON(vars.SERVICES)" }), []],
  ["no services", workerLog(null), []],
  ["no log", "", []],
])("the services' keys are read from a log with %s", ([, log, keys]) => {
  expect(serviceKeysIn(log)).toEqual(keys);
});

test("whatever is masked, the names are called complete only if they are", async () => {
  const name = fc.stringMatching(/^[a-e_-]{1,4}$/);
  const secretLine = fc.oneof(name, fc.constantFrom("{", "}", '"', ",", ":", "Key", "lit", "map", "1", "*", "job"));
  await fc.assert(
    fc.property(fc.uniqueArray(name, { minLength: 1 }), fc.array(secretLine, { maxLength: 3 }), (names, secrets) => {
      const keys = serviceKeysIn(workerLog(servicesNamed(...names.map(literal)), secrets));
      const images = names.map(() => "library/redis:7");
      const { hostNames, complete } = nameServices(keys, images);
      if (complete) expect(hostNames).toEqual(names);
      else expect([...names, "redis"]).toEqual(expect.arrayContaining(hostNames));
    }),
    { seed: 1, numRuns: 1000 },
  );
});

test("a service that is left out for its empty image does not lend its name to the next in messages", () => {
  expect(nameServices(["unused", "db"], ["postgres:16"])).toEqual({
    titles: ["postgres"],
    hostNames: ["unused", "db"],
    complete: true,
  });
});
