export type Scope = "repository" | "organization" | "enterprise";

export interface GitHubAddress {
  /** The configured URL without stray slashes. */
  url: string;
  api: string;
  scope: Scope;
  /** The scope's REST prefix, such as `/orgs/acme`. */
  prefix: string;
}

function apiOf({ protocol, host, hostname }: URL): string {
  if (hostname === "github.com" || hostname === "www.github.com") return `${protocol}//api.github.com`;
  if (hostname.endsWith(".ghe.com") || hostname === "github.localhost") return `${protocol}//api.${host}`;
  return `${protocol}//${host}/api/v3`;
}

/** Takes a URL that the schema has accepted. */
export function addressOf(configured: string): GitHubAddress {
  const parsed = new URL(configured);
  const [first = "", last] = parsed.pathname.split("/").filter(Boolean);
  const second = last?.replace(/\.git$/, "");
  const base = { url: [parsed.origin, first, second].filter(Boolean).join("/"), api: apiOf(parsed) };
  if (!second) return { ...base, scope: "organization", prefix: `/orgs/${first}` };
  if (first.toLowerCase() === "enterprises") return { ...base, scope: "enterprise", prefix: `/enterprises/${second}` };
  return { ...base, scope: "repository", prefix: `/repos/${first}/${second}` };
}
