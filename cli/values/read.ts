import { readFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import type { TextFile } from "./layers.ts";

/** `-` is standard input. A byte order mark names the encoding, as it does for Helm. */
export async function readText(file: string): Promise<TextFile> {
  try {
    const bytes = await (file === "-" ? buffer(process.stdin) : readFile(file));
    return { file: file === "-" ? "stdin" : file, text: legacyHookDecode(bytes) };
  } catch (cause) {
    throw new Error(`cannot read ${file}`, { cause });
  }
}
