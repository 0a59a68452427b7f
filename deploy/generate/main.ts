// Writes the files that derive from the schema. A test fails if they are out of date.
import { writeFileSync } from "node:fs";
import { generatedFiles } from "./files.ts";

for (const [path, content] of Object.entries(generatedFiles())) writeFileSync(path, content);
