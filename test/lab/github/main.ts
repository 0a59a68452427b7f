// Usage: node main.ts [--host HOST] [--port PORT] [--settings JSON] [--tls-cert FILE --tls-key FILE]
// Runs the GitHub stand-in with its control API, and prints its URL once it listens.
import { readFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { serveControl } from "./control-api.ts";
import { startGitHub } from "./index.ts";

const { values } = parseArgs({
  options: {
    host: { type: "string", default: "127.0.0.1" },
    port: { type: "string", default: "0" },
    settings: { type: "string", default: "{}" },
    "tls-cert": { type: "string" },
    "tls-key": { type: "string" },
  },
});
const { "tls-cert": cert, "tls-key": key } = values;
if (!cert !== !key) throw new Error("--tls-cert and --tls-key go together");

const github = await startGitHub({
  ...JSON.parse(values.settings),
  host: values.host,
  port: Number(values.port),
  tls: cert && key ? { cert: readFileSync(cert), key: readFileSync(key) } : undefined,
});
serveControl(github);
console.log(github.url);

for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => void github.close());
