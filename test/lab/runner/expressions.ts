// Evaluates template tokens, with GitHub's own library for the expressions in them.
import { data, Evaluator, Lexer, Parser } from "@actions/expressions";
import { TokenType } from "@actions/expressions/lexer";
import { truthy } from "@actions/expressions/result";
import type { Env, Result } from "./protocol.ts";
import { TOKEN, type Token } from "./tokens.ts";

/** Plain values, by the name of their context. */
export type Contexts = Record<string, unknown>;

function statusFunctions(status: Result | "skipped") {
  const values = {
    success: status === "succeeded",
    failure: status === "failed",
    cancelled: status === "canceled",
    always: true,
  };
  return Object.entries(values).map(([name, value]) => ({
    name,
    minArgs: 0,
    maxArgs: 0,
    call: () => new data.BooleanData(value),
  }));
}

/** The library reads only the first `''` of a string as a quote, where the real runner reads each. */
function lex(expression: string) {
  const { tokens } = new Lexer(expression).lex();
  return tokens.map((token) =>
    token.type === TokenType.STRING ? { ...token, value: token.lexeme.slice(1, -1).replaceAll("''", "'") } : token,
  );
}

function run(expression: string, contexts: Contexts, functions: ReturnType<typeof statusFunctions> = []) {
  try {
    const tree = new Parser(lex(expression), Object.keys(contexts), functions).parse();
    const values = JSON.parse(JSON.stringify(contexts), data.reviver);
    return new Evaluator(tree, values, new Map(functions.map((each) => [each.name, each]))).evaluate();
  } catch (cause) {
    throw new Error(`The template is not valid. ${(cause as Error).message} in '${expression}'`, { cause });
  }
}

export const holds = (condition: string, status: Result | "skipped", contexts: Contexts): boolean =>
  truthy(run(condition, contexts, statusFunctions(status)));

/** The plain value of a token; null if there is none. */
export function evaluate(token: Token | undefined, contexts: Contexts): any {
  switch (token?.type) {
    case TOKEN.text:
      return token.lit;
    case TOKEN.boolean:
      return token.bool;
    case TOKEN.number:
      return token.num;
    case TOKEN.list:
      return token.seq.map((item) => evaluate(item, contexts));
    case TOKEN.map:
      return Object.fromEntries(
        token.map.map(({ key, value }) => [evaluate(key, contexts), evaluate(value, contexts)]),
      );
    case TOKEN.expression:
      return JSON.parse(JSON.stringify(run(token.expr, contexts), data.replacer));
    default:
      return null;
  }
}

export function toText(value: unknown): string {
  if (value === null || value === undefined) return "";
  if (typeof value !== "object") return String(value as string | number | boolean);
  throw new Error(`The template is not valid. A ${Array.isArray(value) ? "sequence" : "mapping"} was not expected`);
}

export function toEnv(value: unknown): Env {
  if (value && typeof value !== "object")
    throw new Error(`The template is not valid. Unexpected value '${toText(value)}'`);
  return Object.fromEntries(Object.entries(value ?? {}).map(([name, item]) => [name, toText(item)]));
}

export const evaluateEnv = (token: Token | undefined, contexts: Contexts): Env => toEnv(evaluate(token, contexts));
