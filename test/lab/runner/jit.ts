// A JIT config is base64 of a JSON object that maps file names to base64 file contents.
import { randomBytes } from "node:crypto";

export interface Identity {
  id: number;
  name: string;
  serverUrl: string;
  gitHubUrl: string;
  workFolder: string;
  secret: string;
}

const base64 = (value: unknown) => Buffer.from(JSON.stringify(value)).toString("base64");

export function encodeJit(identity: Identity): string {
  return base64({
    ".runner": base64({
      AgentId: identity.id,
      AgentName: identity.name,
      PoolId: 1,
      Ephemeral: true,
      DisableUpdate: true,
      ServerUrl: identity.serverUrl,
      GitHubUrl: identity.gitHubUrl,
      WorkFolder: identity.workFolder,
    }),
    ".credentials": base64({ Scheme: "OAuth", Data: { ClientId: identity.secret } }),
    // Not a key: it brings the config to the real one's size of about 4 KiB.
    ".credentials_rsaparams": base64({ modulus: randomBytes(1500).toString("base64") }),
  });
}

/** Throws if `config` is not a JIT config. */
export function decodeJit(config: string): { files: Record<string, string>; identity: Identity } {
  const text = (encoded: string) => Buffer.from(encoded, "base64").toString();
  const outer: Record<string, string> = JSON.parse(text(config));
  const files = Object.fromEntries(Object.entries(outer).map(([name, content]) => [name, text(content)]));
  const runner = JSON.parse(files[".runner"] ?? "");
  return {
    files,
    identity: {
      id: runner.AgentId,
      name: runner.AgentName,
      serverUrl: runner.ServerUrl,
      gitHubUrl: runner.GitHubUrl,
      workFolder: runner.WorkFolder || "_work",
      secret: JSON.parse(files[".credentials"] ?? "").Data.ClientId,
    },
  };
}
