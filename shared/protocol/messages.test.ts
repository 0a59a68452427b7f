import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Refusal } from "../runtime/errors.ts";
import { advertSchema, launchRequestSchema, parseMessage, relayedRegisterSchema } from "./messages.ts";

const advert = {
  os: "linux",
  arch: "amd64",
  allocatable: {},
  attainable: {},
  free: {},
  reclaimable: {},
  fillers: { room: {}, kinds: [] },
  load: { cpu: 0, memory: 0 },
  berths: { a: "idle" },
};

test("a message from a later version is read, less what this one does not know", () => {
  const later = { ...advert, novelty: 1, berths: { a: "idle", b: "hibernating" } };
  expect(parseMessage(advertSchema, later)).toEqual({ ...advert, berths: { a: "idle", b: null } });
});

test("any JSON is a message or a refusal", async () => {
  const damaged = fc
    .tuple(fc.constantFrom(...Object.keys(advert)), fc.jsonValue())
    .map(([key, value]) => ({ ...advert, [key]: value }));
  await fc.assert(
    fc.property(
      fc.constantFrom<any>(advertSchema, launchRequestSchema, relayedRegisterSchema),
      fc.oneof(fc.jsonValue(), damaged),
      (schema, value) => {
        let outcome: unknown;
        try {
          outcome = schema.safeParse(parseMessage(schema, value)).success;
        } catch (error) {
          outcome = error instanceof Refusal;
        }
        expect(outcome).toBe(true);
      },
    ),
    { seed: 1, numRuns: 1000 },
  );
});
