import type { V1Pod } from "@kubernetes/client-node";

/** How the coordinator sets a supervisor up: JSON in one environment variable of the runner container. */
export interface Supervision {
  agent: { address: string; servername: string };
  /** Holds the programs, the token and the certificates. */
  directory: string;
  /** The runner's own folder. */
  home: string;
  graceSeconds: number;
  containerHook: boolean;
  githubCa: boolean;
}

export const SUPERVISION_ENV = "BERTH_SUPERVISION";

/** The files in `Supervision.directory`. */
export const FILE = {
  supervisor: "supervisor.js",
  forwarder: "forwarder.js",
  resolver: "resolver.js",
  token: "token",
  ca: "ca.crt",
  githubCa: "github-ca.crt",
} as const;

/** Shell that sets `$node` to the oldest Node of the runner whose home is `$0`. */
export const FIND_NODE = 'for node in "$0"/externals/node2[0-9]/bin/node; do break; done';

/** The supervisor's exit codes. Its termination message has the words. */
export const EXIT = { done: 0, crashed: 1, stoppedBusy: 3, outdated: 7 } as const;

/** The kubelet expands `$(NAME)` in commands, probes and env values; this makes it pass the text through. */
export const literal = (text: string): string => text.replaceAll("$", "$$$$");

/** The ConfigMap from which a runner pod mounts its programs. */
export function programsOf({ spec }: V1Pod): string | undefined {
  return spec?.volumes?.find(({ name }) => name === "berth")?.projected?.sources?.[0]?.configMap?.name;
}
