import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { generatedFiles } from "./files.ts";

const files = generatedFiles();

test.for(Object.keys(files))("%s is what `npm run generate` writes", (path) => {
  expect(readFileSync(path, "utf8")).toBe(files[path]);
});
