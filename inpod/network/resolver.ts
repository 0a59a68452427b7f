// The name server of a workflow pod whose services' names are not all known. It gives the pod's own address for any name
// without a dot, and relays every other query. Its arguments are that address, and the name server to relay to.
import { answerBareName } from "./any-name.ts";
import { forward } from "./forward.ts";

const DNS = { host: 53, container: 53 };
const [podIp = "", upstream = ""] = process.argv.slice(2);

// The kubelet's probe is the TCP port, so that one opens last.
forward({ ...DNS, protocol: "udp" }, upstream, (message) => answerBareName(message, podIp))
  .then(() => forward({ ...DNS, protocol: "tcp" }, upstream))
  .catch((error: Error) => {
    console.error(error.message);
    process.exit(1);
  });
