// A container of the workflow pod that publishes the services on their mapped ports. Its argument is the mappings, as JSON.
import type { PortMapping } from "../../shared/protocol/pod-messages.ts";
import { forward } from "./forward.ts";

const mappings: PortMapping[] = JSON.parse(process.argv[2] ?? "[]");
for (const mapping of mappings) forward(mapping, "127.0.0.1").catch((error: Error) => console.error(error.message));
