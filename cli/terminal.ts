/** Control characters, line separators, and the marks that reorder text. A tab is harmless. */
const UNSAFE = /(?!\t)[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;

/** Escapes the characters that a terminal would act on. The escapes are also valid inside JSON strings. */
export const inert = (text: string): string =>
  text.replaceAll(UNSAFE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** All output passes through here, since job names, file contents and the cluster's messages are other people's text. */
export function print(lines: string[], stream: NodeJS.WritableStream = process.stdout): void {
  stream.write(lines.map((line) => `${inert(line)}\n`).join(""));
}

export const jsonLines = (value: unknown): string[] => JSON.stringify(value, null, 2).split("\n");

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** Such as "a, b, c and 7 more". */
export function some(names: string[], most = 3): string {
  return names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");
}
