// The runner builds one command line for a container, cuts it at its spaces and trims each piece, with the quotes left in.
import { splitArguments } from "../../shared/runtime/split-arguments.ts";
import { envOf, type HookContainer } from "./hook-protocol.ts";

/** What is left of a command line after the runner's cut, with the pieces joined again. */
const afterCut = (line: string): string =>
  line
    .split(" ")
    .map((piece) => piece.trim())
    .filter(Boolean)
    .join(" ");

/** The same for text that stands between two other characters, so that white space at its ends can survive. */
const afterCutWithin = (text: string): string => afterCut(`"${text}"`).slice(1, -1);

interface Input {
  original: string;
  /** What the cut leaves of it. */
  damaged: string;
}

/** Where two inputs come to the same text, the shorter goes first, so an undamaged one is never changed on a guess. */
function longestFirst(values: string[]): Input[] {
  return values
    .map((original) => ({ original, damaged: afterCutWithin(original) }))
    .sort((a, b) => b.damaged.length - a.damaged.length || a.original.length - b.original.length);
}

/** Replaces each damaged input in `text` with its original. Earlier inputs come first, and no part is replaced twice. */
function restoreWithin(text: string, inputs: Input[]): string {
  const input = inputs.find(({ damaged }) => text.includes(damaged));
  if (!input) return text;
  const others = inputs.filter((other) => other !== input);
  return text
    .split(input.damaged)
    .map((part) => restoreWithin(part, others))
    .join(input.original);
}

/** Puts back the white space that the cut took from an action's inputs, in each argument that is or holds one. */
function withInputsRestored(args: string[], values: string[]): string[] {
  const inputs = longestFirst(values);
  // Inside a longer argument, only an input of several words can be told from the text around it.
  const phrases = longestFirst(
    values.flatMap((value) => [value, value.trim()]).filter((value) => value.trim().includes(" ")),
  );
  return args.map((arg) => inputs.find(({ damaged }) => damaged === arg)?.original ?? restoreWithin(arg, phrases));
}

const lineOf = ({ entryPointArgs }: Pick<HookContainer, "entryPointArgs">) => (entryPointArgs ?? []).join(" ");

/** The arguments of a script step or a service. */
export function argumentsOf(args: Pick<HookContainer, "entryPointArgs">): string[] {
  return splitArguments(lineOf(args));
}

/** The arguments of a container action, as Docker would get them. Its `INPUT_*` variables have what the cut lost. */
export function actionArgumentsOf(action: HookContainer): string[] {
  const line = lineOf(action);
  const env = new Map(envOf(action));
  const givenLine = env.get("INPUT_ARGS");
  if (givenLine !== undefined && afterCut(givenLine) === line) return splitArguments(givenLine.trim());
  const inputs = [...env].filter(([name]) => name.startsWith("INPUT_")).map(([, value]) => value);
  return withInputsRestored(splitArguments(line), inputs);
}
