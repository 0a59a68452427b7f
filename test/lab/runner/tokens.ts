// The two encodings of values in a job message: template tokens, which may hold expressions, and context data.

export const TOKEN = { text: 0, list: 1, map: 2, expression: 3, boolean: 5, number: 6, null: 7 } as const;

export type Token =
  | { type: 0; lit: string }
  | { type: 1; seq: Token[] }
  | { type: 2; map: { key: Token; value: Token }[] }
  | { type: 3; expr: string }
  | { type: 5; bool: boolean }
  | { type: 6; num: number }
  | { type: 7 };

export type ContextData =
  string | number | boolean | null | { t: 1; a: ContextData[] } | { t: 2; d: { k: string; v: ContextData }[] };

/** GitHub gives each token its place in the workflow file. The runner logs a token with no place in another form. */
const PLACE = { file: 1, line: 1, col: 1 };
/** A `}}` inside a quoted string does not end the expression. */
const EXPRESSION = /\$\{\{((?:'[^']*'|[^'])*?)\}\}/;

const definedEntries = (value: object) => Object.entries(value).filter(([, item]) => item !== undefined);

/** The one expression that gives this text, or undefined if the text holds none. */
function expressionOf(text: string): string | undefined {
  const pieces = text.split(EXPRESSION);
  if (pieces.length === 1) return undefined;
  const literals = pieces.filter((_, index) => index % 2 === 0);
  const expressions = pieces.filter((_, index) => index % 2 === 1).map((expression) => expression.trim());
  if (expressions.length === 1 && literals.join("") === "") return expressions[0];
  const escaped = literals.map((literal) => literal.replace(/['{}]/g, "$&$&"));
  const format = escaped.reduce((whole, literal, index) => `${whole}{${index - 1}}${literal}`);
  return `format('${format}', ${expressions.join(", ")})`;
}

export function toToken(value: unknown): Token {
  if (typeof value === "string") {
    const expr = expressionOf(value);
    return expr === undefined ? { type: TOKEN.text, ...PLACE, lit: value } : { type: TOKEN.expression, ...PLACE, expr };
  }
  if (typeof value === "boolean") return { type: TOKEN.boolean, ...PLACE, bool: value };
  if (typeof value === "number") return { type: TOKEN.number, ...PLACE, num: value };
  if (Array.isArray(value)) return { type: TOKEN.list, ...PLACE, seq: value.map(toToken) };
  if (value === null || value === undefined) return { type: TOKEN.null, ...PLACE };
  const map = definedEntries(value).map(([key, item]) => ({ key: toToken(key), value: toToken(item) }));
  return { type: TOKEN.map, ...PLACE, map };
}

/** An `if` as the runner gets it: one bare expression, which calls a status function. */
export function toCondition(text = "success()"): string {
  const expression = expressionOf(text.trim()) ?? text;
  const checksStatus = /\b(success|failure|cancelled|always)\s*\(/i.test(expression.replace(/'[^']*'/g, ""));
  return checksStatus ? expression : `success() && (${expression})`;
}

export function toContextData(value: unknown): ContextData {
  if (Array.isArray(value)) return { t: 1, a: value.map(toContextData) };
  if (typeof value !== "object" || value === null) return (value ?? null) as ContextData;
  return { t: 2, d: definedEntries(value).map(([k, item]) => ({ k, v: toContextData(item) })) };
}

export function fromContextData(data: ContextData): unknown {
  if (typeof data !== "object" || data === null) return data;
  if (data.t === 1) return data.a.map(fromContextData);
  return Object.fromEntries(data.d.map(({ k, v }) => [k, fromContextData(v)]));
}
