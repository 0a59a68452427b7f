import { createAppAuth } from "@octokit/auth-app";
import { Octokit } from "@octokit/rest";
import { decodeJwt } from "jose";
import { Refusal } from "../runtime/errors.ts";
import { MINUTE, SECOND } from "../runtime/time.ts";
import type { GitHubAddress } from "./address.ts";
import { type Credentials, explainSignIn } from "./credentials.ts";
import { GitHubError, isAnswer } from "./errors.ts";
import { type Exchange, type Route, type CallContext, Transport, USER_AGENT } from "./transport.ts";
import { adminSchema, read } from "./wire.ts";

interface Admin {
  url: string;
  token: string;
}

interface OctokitFailure {
  response?: { status: number; headers: Record<string, string>; data?: { message?: string } };
}

/**
 * How long a refused sign-in is remembered and not repeated, since repeated ones get an account locked. Changed
 * credentials make a new connection, and so are tried at once.
 */
const REFUSAL_MEMORY = 30 * SECOND;
const silent = { debug() {}, info() {}, warn() {}, error() {} };

/** One set of credentials at one GitHub: REST through Octokit, and the Actions service under its admin token. */
export class Connection {
  readonly address: GitHubAddress;
  readonly route: Route;
  readonly transport: Transport;
  readonly #credentials: Credentials;
  readonly #context: CallContext;
  #octokit: Octokit;
  #admin: { value: Promise<Admin>; renewAt: number } | undefined;

  constructor(address: GitHubAddress, credentials: Credentials, route: Route, context: CallContext) {
    this.address = address;
    this.route = route;
    this.transport = new Transport(route, context);
    this.#credentials = credentials;
    this.#context = context;
    this.#octokit = this.#newOctokit();
  }

  rest<T>(call: string, work: (octokit: Octokit) => Promise<T>): Promise<T> {
    const attempt = () =>
      work(this.#octokit).catch((error: OctokitFailure) => {
        if (!error.response) throw error;
        const { status, headers, data } = error.response;
        throw new GitHubError(call, status, headers, { message: data?.message }, this.#context.clock());
      });
    return this.transport.retrying(() => this.transport.attempt(call, new URL(this.address.api).host, attempt));
  }

  /** Calls the Actions service with the admin token, or with `token` if one is given. */
  async service(
    exchange: Pick<Exchange, "call" | "method" | "body"> & {
      path: string;
      query?: Record<string, string>;
      token?: string;
    },
  ): Promise<unknown> {
    const send = async (signingIn: Promise<Admin>) => {
      const admin = await signingIn;
      const url = new URL(admin.url);
      url.pathname = url.pathname.replace(/\/$/, "") + exchange.path;
      for (const entry of Object.entries({ ...exchange.query, "api-version": "6.0-preview" }))
        url.searchParams.set(...entry);
      const headers = { authorization: `Bearer ${exchange.token ?? admin.token}` };
      return this.transport.retrying(() => this.transport.send({ ...exchange, url, headers }));
    };
    const used = this.#currentAdmin();
    try {
      return await send(used);
    } catch (error) {
      if (exchange.token || !isAnswer(error, 401)) throw error;
      if (this.#admin?.value === used) this.#admin = undefined;
      return send(this.#currentAdmin());
    }
  }

  #newOctokit(): Octokit {
    const credentials = this.#credentials;
    const auth =
      credentials.kind === "token" ? { auth: credentials.token } : { authStrategy: createAppAuth, auth: credentials };
    const request = { fetch: this.transport.fetch };
    return new Octokit({ ...auth, baseUrl: this.address.api, userAgent: USER_AGENT, log: silent, request });
  }

  #currentAdmin(): Promise<Admin> {
    const { clock } = this.#context;
    if (this.#admin && clock() < this.#admin.renewAt) return this.#admin.value;
    const admin = { value: this.#signIn(), renewAt: Number.POSITIVE_INFINITY };
    this.#admin = admin;
    admin.value
      .then(({ token }) => {
        const left = (decodeJwt(token).exp ?? 0) * SECOND - clock();
        admin.renewAt = clock() + Math.max(left - MINUTE, left / 2, SECOND);
      })
      .catch((error: unknown) => {
        admin.renewAt = clock() + (error instanceof Refusal ? REFUSAL_MEMORY : SECOND);
      });
    return admin.value;
  }

  async #signIn(): Promise<Admin> {
    const { api, prefix, url } = this.address;
    // Octokit would otherwise keep an installation token that was revoked, or that predates a granted permission.
    this.#octokit = this.#newOctokit();
    const { data } = await this.rest("registration-token", (octokit) =>
      octokit.request(`POST ${prefix}/actions/runners/registration-token`),
    ).catch((error: unknown) => {
      throw explainSignIn(error, this.#credentials, this.address);
    });
    const exchange: Exchange = {
      call: "runner-registration",
      method: "POST",
      url: new URL(`${api}/actions/runner-registration`),
      headers: { authorization: `RemoteAuth ${data.token}` },
      body: { url, runner_event: "register" },
    };
    // A new registration token takes a moment to be known everywhere.
    const notYetKnown = (error: unknown) => isAnswer(error, 401, 403) && error.waitMs === undefined;
    return read(adminSchema, await this.transport.retrying(() => this.transport.send(exchange), notYetKnown));
  }
}
