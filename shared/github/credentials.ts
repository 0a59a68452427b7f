import { createPrivateKey } from "node:crypto";
import { Refusal } from "../runtime/errors.ts";
import type { GitHubAddress, Scope } from "./address.ts";
import { isAnswer } from "./errors.ts";

export type Credentials =
  | { kind: "token"; secretName: string; token: string }
  | { kind: "app"; secretName: string; appId: string; installationId: number; privateKey: string };

const APP_KEYS = ["github_app_id", "github_app_installation_id", "github_app_private_key"];

/** Reads a Secret with ARC's keys. A message never repeats a value. */
export function credentialsOf(secretName: string, data: Record<string, string>, scope: Scope): Credentials {
  const refuse = (problem: string) => new Refusal(`the Secret ${secretName} ${problem}`);
  const value = (key: string) => data[key]?.trim() ?? "";
  const token = value("github_token");
  if (/[^\x21-\x7e]/.test(token))
    throw refuse("has spaces or other stray characters in github_token; store the bare token");
  if (token) return { kind: "token", secretName, token };
  const missing = APP_KEYS.filter((key) => !value(key));
  if (missing.length === APP_KEYS.length) throw refuse(`needs github_token, or else ${APP_KEYS.join(", ")}`);
  if (missing.length > 0) throw refuse(`lacks ${missing.join(" and ")}`);
  if (scope === "enterprise") throw refuse("holds an App, but GitHub lets only a PAT manage an enterprise's runners");
  const [appId = "", installation = "", pem = ""] = APP_KEYS.map(value);
  if (!/^\d+$/.test(installation)) throw refuse("has a github_app_installation_id that is not a number");
  try {
    const privateKey = createPrivateKey(pem.replaceAll("\\n", "\n"))
      .export({ type: "pkcs8", format: "pem" })
      .toString();
    return { kind: "app", secretName, appId, installationId: Number(installation), privateKey };
  } catch {
    throw refuse("has a github_app_private_key that is not a PEM private key; store the App's .pem file");
  }
}

const PERMISSION: Record<Credentials["kind"], Record<Scope, string>> = {
  token: {
    repository: "the scope repo, and an admin of the repository as its owner",
    organization: "the scope admin:org, and an owner of the organization as its owner",
    enterprise: "the scope manage_runners:enterprise",
  },
  app: {
    repository: "the repository permission Administration: write",
    organization: "the organization permission Self-hosted runners: write",
    enterprise: "to be replaced by a PAT",
  },
};

/** Turns a failure to get a registration token into its cause and fix. */
export function explainSignIn(error: unknown, credentials: Credentials, { url, scope }: GitHubAddress): unknown {
  if (!isAnswer(error, 401, 403, 404) || error.waitMs !== undefined) return error;
  const { kind, secretName } = credentials;
  const who = `the ${kind === "app" ? "App" : "token"} in the Secret ${secretName}`;
  const needs = `it needs ${PERMISSION[kind][scope]}`;
  if (error.status === 403) return new Refusal(`${who} may not manage the runners of ${url}: ${needs}`);
  if (error.status === 404) {
    const check = kind === "app" ? "github.url and github_app_installation_id" : "github.url";
    return new Refusal(`GitHub does not know the ${scope} ${url}, or ${who} cannot see it: check ${check}; ${needs}`);
  }
  const fix = kind === "app" ? "check github_app_id and github_app_private_key" : "put a valid one in github_token";
  return new Refusal(`GitHub rejects ${who} as wrong, expired or revoked: ${fix}`);
}
