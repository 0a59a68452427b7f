import { randomInt } from "node:crypto";

/** Without vowels, so that no id spells a word. */
const ALPHABET = "bcdfghjklmnpqrstvwxz2456789";
const SUFFIX_LENGTH = 8;

const prefixOf = (stem: string) => `${stem.toLowerCase().replaceAll(/[._]/g, "-")}-`;

/** A pod name that is never used again. A berth's id has its pool's name as the stem, and names its runner too. */
export function newId(stem: string): string {
  const suffix = Array.from({ length: SUFFIX_LENGTH }, () => ALPHABET[randomInt(ALPHABET.length)]);
  return prefixOf(stem) + suffix.join("");
}

export function isIdOf(stem: string, name: string): boolean {
  const prefix = prefixOf(stem);
  return name.startsWith(prefix) && name.length === prefix.length + SUFFIX_LENGTH;
}
