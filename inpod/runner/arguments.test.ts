import * as fc from "fast-check";
import { expect, test } from "vitest";
import { actionArgumentsOf } from "./arguments.ts";

/** What the runner gives the hook for this command line and these inputs. */
function received(line: string, inputs: Record<string, string>) {
  const pieces = line.split(" ").map((piece) => piece.trim());
  const env = Object.entries(inputs).map(([name, value]) => [`INPUT_${name.toUpperCase()}`, value]);
  return actionArgumentsOf({
    image: "i",
    entryPointArgs: pieces.filter(Boolean),
    environmentVariables: Object.fromEntries(env),
  });
}

/** The line that the runner makes of the `args` in an `action.yml`. */
const quoted = (args: string[]) => args.map((arg) => ` "${arg.replaceAll('"', '\\"')}"`).join("");

const SCRIPT = 'if true; then\n  echo "a  b"\nfi\n';

test.for<[string, string[], Record<string, string>]>([
  ["a whole argument", ["-c", SCRIPT], { script: SCRIPT }],
  ["part of an argument", [`--run=${SCRIPT}`, `set -e; ${SCRIPT.trim()} && ls`], { script: SCRIPT }],
  ["white space alone", ["a b", " \n "], { separator: " \n " }],
  ["no argument, though its text is that of another input", ["a b"], { one: "a b", other: "a  b" }],
])("an action's arguments are whole where an input is %s", ([, args, inputs]) => {
  expect(received(quoted(args), inputs)).toEqual(args);
});

test("the args of a docker:// step keep their line breaks and indentation", () => {
  const args = '-c "for a in 1 2; do\n  echo $a\ndone"\n';
  expect(received(args, { args })).toEqual(["-c", "for a in 1 2; do\n  echo $a\ndone"]);
});

test("any inputs that are passed as arguments arrive byte for byte", async () => {
  const text = fc.string({ unit: fc.constantFrom(..."ab  \t\n\n\r\"'$é".split("")) });
  await fc.assert(
    fc.property(fc.array(text), (texts) => {
      const args = texts.map((each, index) => `${each}<${index}>${each}`);
      expect(received(quoted(args), Object.fromEntries(args.entries()))).toEqual(args);
    }),
    { seed: 1, numRuns: 2000 },
  );
});
