// Credentials, and the three calls that turn one into an admin token. Each kind of token works only in its own place.
import { createPublicKey, generateKeyPairSync, randomBytes } from "node:crypto";
import { jwtVerify } from "jose";
import { type Call, credential, origin, type Route, readJson, restError, SERVICE, serviceError } from "./http.ts";
import { type State, sameName } from "./state.ts";

/** A classic PAT with every OAuth scope, valid from the start. */
export const LAB_TOKEN = "ghp_lab";

export type OAuthScope = "repo" | "admin:org" | "manage_runners:enterprise";
export type Permission = "administration" | "organization_self_hosted_runners" | "actions";

export interface Pat {
  token: string;
  oauthScopes: OAuthScope[];
}

export interface App {
  appId: number;
  clientId: string;
  installationId: number;
  /** PKCS#1 PEM, as GitHub issues it. */
  privateKey: string;
  /** The account on which it is installed. */
  owner: string;
  permissions: Partial<Record<Permission, "read" | "write">>;
}

/** What a REST call asks of a PAT, and of an App. Without `permission`, no App may make it. */
export interface Need {
  oauthScope: OAuthScope;
  permission?: Permission;
  level: "read" | "write";
}

export type TokenKind = "installation" | "registration" | "admin" | "queue";

interface Token {
  kind: TokenKind;
  expiresAt: number;
  /** The PAT or App from which it descends. Revoking that ends this token too. */
  holder: Pat | App;
  scope: string;
  sessionId?: string;
  tries: number;
}

/** The REST prefixes of the three kinds of scope. */
export const SCOPE_PATHS = ["/orgs/:org", "/repos/:owner/:repo", "/enterprises/:enterprise"];

export function runnerScope(call: Call, level: Need["level"]): { scope: string; need: Need } {
  const { org, owner, repo, enterprise } = call.req.param() as Record<string, string | undefined>;
  if (org) {
    return { scope: org, need: { oauthScope: "admin:org", permission: "organization_self_hosted_runners", level } };
  }
  if (repo) return { scope: `${owner}/${repo}`, need: { oauthScope: "repo", permission: "administration", level } };
  return { scope: `enterprises/${enterprise}`, need: { oauthScope: "manage_runners:enterprise", level } };
}

export class Auth {
  readonly #state: State;
  readonly #pats = new Map<string, Pat>();
  readonly #apps = new Map<number, App>();
  readonly #tokens = new Map<string, Token>();
  readonly #usage = new WeakMap<Pat | App, { since: number; used: number }>();
  #nextAppId = 1001;

  constructor(state: State) {
    this.#state = state;
    this.addPat({ token: LAB_TOKEN });
  }

  /** By default it may do everything. The result is live: changing it changes what the token may do. */
  addPat(given: Partial<Pat> = {}): Pat {
    const pat: Pat = {
      token: `ghp_${randomBytes(18).toString("hex")}`,
      oauthScopes: ["repo", "admin:org", "manage_runners:enterprise"],
      ...given,
    };
    this.#pats.set(pat.token, pat);
    return pat;
  }

  /** By default it is installed on `acme` and may manage runners, but not re-run jobs. The result is live. */
  addApp(given: Partial<App> = {}): App {
    const appId = given.appId ?? this.#nextAppId++;
    const newKey = () => generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey;
    const app: App = {
      appId,
      clientId: `Iv23lab${appId}`,
      installationId: appId + 70_000,
      privateKey: given.privateKey ?? newKey().export({ type: "pkcs1", format: "pem" }).toString(),
      owner: "acme",
      permissions: { administration: "write", organization_self_hosted_runners: "write" },
      ...given,
    };
    this.#apps.set(app.installationId, app);
    return app;
  }

  /** Ends a PAT (by its token) or an App (by its installation id), and every token obtained with it. */
  revoke(key: string | number): void {
    const holder = typeof key === "string" ? this.#pats.get(key) : this.#apps.get(key);
    if (typeof key === "string") this.#pats.delete(key);
    else this.#apps.delete(key);
    for (const [value, token] of this.#tokens) if (token.holder === holder) this.#tokens.delete(value);
  }

  /** Ends the tokens issued so far, whatever expiry they state. */
  expireTokens(kind?: TokenKind): void {
    for (const [value, token] of this.#tokens) if (!kind || token.kind === kind) this.#tokens.delete(value);
  }

  /** Checks a REST call's PAT or installation token against `scope` and `need`, and counts the call. */
  rest(call: Call, scope: string, need: Need, exists = this.#exists(scope)): Pat | App {
    const value = credential(call, "bearer", "token");
    const holder = this.#pats.get(value) ?? this.#find("installation", value)?.holder;
    if (!holder) throw restError(401, "Bad credentials");
    this.#count(call, holder);
    if (!exists) throw restError(404, "Not Found");
    if ("token" in holder) {
      call.header("x-oauth-scopes", holder.oauthScopes.join(", "));
      call.header("x-accepted-oauth-scopes", need.oauthScope);
      if (holder.oauthScopes.includes(need.oauthScope)) return holder;
      throw restError(403, "Resource not accessible by personal access token");
    }
    const granted = need.permission && holder.permissions[need.permission];
    if (need.permission) call.header("x-accepted-github-permissions", `${need.permission}=${need.level}`);
    if (need.permission && !sameName(scope.split("/")[0]!, holder.owner)) throw restError(404, "Not Found");
    if (granted === "write" || granted === need.level) return holder;
    throw restError(403, "Resource not accessible by integration");
  }

  /** Checks a call to the Actions service. */
  service(call: Call, kind: "admin" | "queue" = "admin"): Token {
    const token = this.#find(kind, credential(call, "bearer"));
    if (!token) throw serviceError(401, "InvalidTokenException", `The ${kind} token is not valid or has expired.`);
    if (!call.req.path.startsWith(SERVICE)) return token;
    if (call.req.query("api-version") !== "6.0-preview") {
      throw serviceError(400, "VssVersionNotSpecifiedException", "The request names no supported api-version.");
    }
    if (this.#state.settings.serviceUrlQuery && call.req.query("tenant") !== "lab") {
      throw serviceError(400, "ArgumentException", "The service URL's query was dropped.");
    }
    return token;
  }

  queueToken({ holder, scope }: Token, sessionId: string): string {
    return this.#issue("queue", this.#state.settings.queueTokenMs, { holder, scope, sessionId }).token;
  }

  routes(): Route[] {
    const { settings } = this.#state;
    return [
      {
        name: "accessToken",
        method: "POST",
        path: "/app/installations/:id/access_tokens",
        handle: async (call) => {
          const app = await this.#verifyApp(credential(call, "bearer"));
          if (app.installationId !== Number(call.req.param("id"))) throw restError(404, "Not Found");
          const issued = this.#issue("installation", settings.restTokenMs, { holder: app, scope: app.owner });
          const permissions = { metadata: "read", ...app.permissions };
          return { status: 201, body: { ...issued, permissions, repository_selection: "all" } };
        },
      },
      ...SCOPE_PATHS.map(
        (prefix): Route => ({
          name: "registrationToken",
          method: "POST",
          path: `${prefix}/actions/runners/registration-token`,
          handle: (call) => {
            const { scope, need } = runnerScope(call, "write");
            const grant = { holder: this.rest(call, scope, need), scope: scope.toLowerCase() };
            return { status: 201, body: this.#issue("registration", settings.restTokenMs, grant) };
          },
        }),
      ),
      {
        name: "runnerRegistration",
        method: "POST",
        path: "/actions/runner-registration",
        handle: async (call) => {
          const token = this.#find("registration", credential(call, "remoteauth"));
          if (!token) throw restError(401, "Bad credentials");
          if (token.tries++ < settings.propagationTries) throw restError(settings.propagationStatus, "Bad credentials");
          const body = await readJson(call);
          if (body.runner_event !== "register") throw restError(422, "Invalid runner_event");
          const scope = URL.parse(String(body.url))?.pathname.replace(/^\/+|\/+$/g, "");
          if (!sameName(scope ?? "", token.scope)) throw restError(404, "Not Found");
          const admin = this.#issue("admin", settings.adminTokenMs, token);
          const url = `${origin(call)}${SERVICE}/${settings.serviceUrlQuery ? "?tenant=lab" : ""}`;
          return { status: 200, body: { url, token: admin.token, token_schema: "OAuthAccessToken" } };
        },
      },
    ];
  }

  #exists(scope: string): boolean {
    return this.#state.settings.scopes.some((known) => sameName(known, scope));
  }

  #find(kind: TokenKind, value: string): Token | undefined {
    const token = this.#tokens.get(value);
    return token?.kind === kind && token.expiresAt > this.#state.clock.now() ? token : undefined;
  }

  #issue(kind: TokenKind, lifeMs: number, grant: Pick<Token, "holder" | "scope" | "sessionId">) {
    const expiresAt = this.#state.clock.now() + lifeMs;
    const nonce = randomBytes(18).toString("hex");
    const part = (value: object) => Buffer.from(JSON.stringify(value)).toString("base64url");
    // Clients read a JWT's expiry but cannot verify it, so the nonce serves as its signature.
    const jwt = `${part({ typ: "JWT", alg: "RS256" })}.${part({ exp: Math.floor(expiresAt / 1000) })}.${nonce}`;
    const token = { installation: `ghs_${nonce}`, registration: nonce.toUpperCase(), admin: jwt, queue: jwt }[kind];
    this.#tokens.set(token, { ...grant, kind, expiresAt, tries: 0 });
    return { token, expires_at: new Date(expiresAt).toISOString() };
  }

  /** A JWT may follow either clock, so that a test can advance ours under a client that reads the real one. */
  async #verifyApp(jwt: string): Promise<App> {
    for (const app of this.#apps.values()) {
      for (const now of [this.#state.clock.now(), Date.now()]) {
        const verified = await jwtVerify(jwt, createPublicKey(app.privateKey), {
          algorithms: ["RS256"],
          requiredClaims: ["iss", "iat", "exp"],
          currentDate: new Date(now),
        }).catch(() => undefined);
        if (!verified) continue;
        const { iss, iat = 0, exp = 0 } = verified.payload;
        const isIssuer = [app.clientId, String(app.appId)].includes(String(iss));
        if (isIssuer && iat * 1000 <= now && exp * 1000 <= now + 600_000) return app;
      }
    }
    throw restError(401, "A JSON web token could not be decoded");
  }

  #count(call: Call, holder: Pat | App): void {
    const { restLimit, restWindowMs } = this.#state.settings;
    const now = this.#state.clock.now();
    let usage = this.#usage.get(holder);
    if (!usage || now - usage.since >= restWindowMs) this.#usage.set(holder, (usage = { since: now, used: 0 }));
    const spent = usage.used >= restLimit;
    if (!spent) usage.used++;
    call.header("x-ratelimit-limit", String(restLimit));
    call.header("x-ratelimit-used", String(usage.used));
    call.header("x-ratelimit-remaining", String(Math.max(0, restLimit - usage.used)));
    call.header("x-ratelimit-reset", String(Math.ceil((usage.since + restWindowMs) / 1000)));
    call.header("x-ratelimit-resource", "core");
    if (spent) throw restError(403, "API rate limit exceeded");
  }
}
