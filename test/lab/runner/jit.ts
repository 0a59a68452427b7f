// A JIT config is base64 of a JSON object that maps file names to base64 file contents.
import type { Env } from "./protocol.ts";

export interface Identity {
  id: number;
  name: string;
  /** The broker's, ending in a slash. */
  serverUrl: string;
  authorizationUrl: string;
  gitHubUrl: string;
  workFolder: string;
  clientId: string;
}

const base64 = (value: unknown) => Buffer.from(JSON.stringify(value)).toString("base64");

export function encodeJit(identity: Identity, rsaParameters: Env): string {
  return base64({
    ".runner": base64({
      AgentId: identity.id,
      AgentName: identity.name,
      PoolId: 1,
      Ephemeral: true,
      DisableUpdate: true,
      UseV2Flow: true,
      // If these two differ, the real runner also connects to the legacy service.
      ServerUrl: identity.serverUrl,
      ServerUrlV2: identity.serverUrl,
      GitHubUrl: identity.gitHubUrl,
      WorkFolder: identity.workFolder,
    }),
    ".credentials": base64({
      Scheme: "OAuth",
      Data: { ClientId: identity.clientId, authorizationUrl: identity.authorizationUrl },
    }),
    ".credentials_rsaparams": base64(rsaParameters),
  });
}

/** Throws if `config` is not a JIT config. */
export function decodeJit(config: string): { files: Record<string, string>; identity: Identity } {
  const text = (encoded: string) => Buffer.from(encoded, "base64").toString();
  const outer: Record<string, string> = JSON.parse(text(config));
  const files = Object.fromEntries(Object.entries(outer).map(([name, content]) => [name, text(content)]));
  const runner = JSON.parse(files[".runner"] ?? "");
  const credentials = JSON.parse(files[".credentials"] ?? "").Data;
  return {
    files,
    identity: {
      id: runner.AgentId,
      name: runner.AgentName,
      serverUrl: runner.ServerUrlV2,
      authorizationUrl: credentials.authorizationUrl,
      gitHubUrl: runner.GitHubUrl,
      workFolder: runner.WorkFolder || "_work",
      clientId: credentials.ClientId,
    },
  };
}
