import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Refusal } from "../../shared/runtime/errors.ts";
import { toRoom } from "../../shared/pods/room.ts";
import { factsOf } from "./berth-facts.ts";
import { parseBytes, parseDuration, parsePorts } from "./option-values.ts";
import { parseOptions } from "./options.ts";
import { splitArguments } from "../../shared/runtime/split-arguments.ts";
import { LogCursor } from "./step-log.ts";
import { draftWorkflow } from "./drafts.ts";

test.for<[string, string[]]>([
  ['a  "b c" ""', ["a", "b c", ""]],
  ["'a b' $X", ["'a", "b'", "$X"]],
  ['a\\b "c\\"d" e\\\\"f g"', ["a\\b", 'c"d', "e\\f g"]],
  ['"a""b" "open', ['a"b', "open"]],
])("%s splits as .NET does", ([line, words]) => {
  expect(splitArguments(line)).toEqual(words);
});

test("any arguments survive quoting, the runner's cut at spaces, and our split", async () => {
  const word = fc.string({ unit: fc.constantFrom(..."a \t\n\"'\\$é".split("")) });
  const quote = (text: string) => `"${text.replaceAll(/(\\*)"/g, '$1$1\\"').replace(/(\\+)$/, "$1$1")}"`;
  await fc.assert(
    fc.property(fc.array(word), (words) => {
      expect(splitArguments(words.map(quote).join(" "))).toEqual(words);
    }),
    { seed: 1, numRuns: 2000 },
  );
});

test("options are read in each of Docker's spellings", () => {
  expect(parseOptions('-u1000 -it --env=A=b -e "C=d e"\n--health-cmd "a -b" --privileged=false --ulimit x')).toEqual({
    user: ["1000"],
    env: ["A=b", "C=d e"],
    "health-cmd": ["a -b"],
    skipped: ["--ulimit"],
  });
  expect([parseBytes("2g"), parseBytes("1.5MB"), parseDuration("1m30s"), parseDuration("500ms")]).toEqual([
    2 ** 31,
    1_572_864,
    90_000,
    500,
  ]);
  expect(
    ["80", "127.0.0.1::80", "127.0.0.1:1:80/tcp", "1-2:53-54/udp"].map((text) =>
      parsePorts(text).map((port) => Object.values(port).join(":")),
    ),
  ).toEqual([["0:80:tcp"], ["0:80:tcp"], ["1:80:tcp"], ["1:53:udp", "2:54:udp"]]);
});

test("no options give a job more than its pool allows: they make a tame pod or a refusal", async () => {
  const plan = {
    spec: { containers: [] },
    job: { name: "job", resources: { requests: { cpu: "1" }, limits: { cpu: "2", memory: "1Gi" } } },
    allow: { privileged: false, capabilities: [], hostPaths: [] },
  };
  const facts = factsOf(
    {
      metadata: { name: "b", annotations: { "berth.dev/workflow": JSON.stringify(plan) } },
      spec: { containers: [{ name: "runner", volumeMounts: [{ name: "work", mountPath: "/w" }] }] },
    },
    "8Gi",
  );
  const flags =
    "--privileged --cap-add --cap-drop --ipc --security-opt -v --mount --tmpfs -u -m --cpus -p -e --add-host --shm-size --health-cmd --health-interval --group-add --constructor --".split(
      " ",
    );
  const values = [
    "host",
    "ALL",
    "0",
    "9",
    "1e9",
    "9g",
    "/:/x",
    "/w/../etc:/x",
    "/w/a:/x",
    "a:/x",
    "type=bind,src=/,dst=/x",
    "seccomp=unconfined",
    "a:1.2.3.4",
    "1-99999",
    '"',
    "=",
    "true",
  ];
  const options = fc.array(
    fc.tuple(
      fc.constantFrom(...flags),
      fc.constantFrom(" ", "="),
      fc.oneof({ weight: 5, arbitrary: fc.constantFrom(...values) }, { weight: 1, arbitrary: fc.string() }),
    ),
    { maxLength: 3 },
  );
  let made = 0;
  await fc.assert(
    fc.property(options, (parts) => {
      const job = {
        title: "c",
        image: "i",
        args: [],
        env: [],
        ports: [],
        mounts: [],
        options: parts.map((part) => part.join("")).join(" "),
      };
      try {
        const { pod } = draftWorkflow(facts, { job, services: [], serviceNames: [] });
        expect(JSON.stringify(pod)).not.toMatch(
          /"(privileged|add|hostPath|hostIPC|hostPort|seccompProfile)":|"subPath":"\.\.|NaN|null/,
        );
        expect(toRoom(pod.spec?.containers[0].resources?.limits)).toSatisfy(
          ({ cpu, memory }) => cpu <= 2000 && memory <= 2 ** 30,
        );
        made++;
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
      }
    }),
    { seed: 1, numRuns: 4000 },
  );
  expect(made).toBeGreaterThan(500);
});

test("a container step's log comes whole and once, wherever its stream breaks", async () => {
  await fc.assert(
    fc.property(fc.array(fc.nat(900), { minLength: 1 }), fc.array(fc.nat()), (gaps, breaks) => {
      let time = Date.UTC(2030, 0);
      const lines = gaps.map(
        (gap, index) =>
          `${new Date((time += gap)).toISOString().replace("Z", `${String(index).padStart(6, "0")}Z`)} line ${index}`,
      );
      let [position, text] = ["", ""];
      for (const length of [...breaks.map((each) => each % lines.length), lines.length]) {
        const cursor = new LogCursor(position);
        const since = Date.parse(cursor.rewind() ?? "2000-01-01");
        text += cursor.advance(lines.filter((line) => Date.parse(line.split(" ")[0]) >= since).slice(0, length));
        position = cursor.position;
      }
      expect(text).toBe(gaps.map((_, index) => `line ${index}\n`).join(""));
    }),
    { seed: 1, numRuns: 300 },
  );
});
