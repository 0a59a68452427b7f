/**
 * Splits a command line as .NET does, which is how the runner hands one to Docker: only double quotes group, a
 * backslash is special only before a double quote, and nothing is expanded.
 */
export function splitArguments(line: string): string[] {
  const words: string[] = [];
  let word: string | undefined;
  let quoted = false;
  for (let at = 0; at < line.length; at++) {
    const char = line[at] as string;
    if (!quoted && (char === " " || char === "\t")) {
      if (word !== undefined) words.push(word);
      word = undefined;
      continue;
    }
    word ??= "";
    if (char === "\\") {
      let count = 1;
      while (line[at + count] === "\\") count++;
      const beforeQuote = line[at + count] === '"';
      const escapesQuote = beforeQuote && count % 2 === 1;
      word += "\\".repeat(beforeQuote ? count >> 1 : count) + (escapesQuote ? '"' : "");
      at += escapesQuote ? count : count - 1;
    } else if (char !== '"') word += char;
    else if (quoted && line[at + 1] === '"') word += line[++at];
    else quoted = !quoted;
  }
  return word === undefined ? words : [...words, word];
}
