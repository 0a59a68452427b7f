import { MINUTE, SECOND } from "../runtime/time.ts";

type Headers = Record<string, string | string[] | number | undefined>;

/** An answer from GitHub that was not a success. */
export class GitHubError extends Error {
  readonly status: number;
  /** The exception's qualified .NET name, where the Actions service gave one. */
  readonly type: string;
  /** Set if we are rate limited: how long to stay away. */
  readonly waitMs: number | undefined;

  constructor(
    call: string,
    status: number,
    headers: Headers,
    body: { typeName?: string; message?: string },
    now: number,
  ) {
    const request = headers.activityid ?? headers["x-github-request-id"];
    const message = (body.message ?? "").slice(0, 300);
    super(`GitHub answered ${status} to ${call}${message && `: ${message}`}`);
    this.status = status;
    this.type = body.typeName ?? "";
    this.waitMs = rateLimitWait(status, headers, message, now);
    if (request && status >= 500) this.message += ` (request ${String(request)})`;
  }
}

function rateLimitWait(status: number, headers: Headers, message: string, now: number): number | undefined {
  if (status !== 403 && status !== 429 && status !== 503) return undefined;
  const after = Number(headers["retry-after"]);
  if (Number.isFinite(after)) return after * SECOND;
  const reset = Number(headers["x-ratelimit-reset"]) * SECOND;
  if (String(headers["x-ratelimit-remaining"]) === "0" && reset > 0) return Math.max(SECOND, reset - now);
  return status === 429 || /rate limit/i.test(message) ? MINUTE : undefined;
}

/** Matches by exception name or by status. */
export function isAnswer(error: unknown, ...kinds: (string | number)[]): error is GitHubError {
  if (!(error instanceof GitHubError)) return false;
  return kinds.some((kind) => (typeof kind === "number" ? error.status === kind : error.type.includes(kind)));
}

/** For `.catch`: turns the named answers into `undefined`. */
export function allow(...kinds: (string | number)[]): (error: unknown) => undefined {
  return (error) => {
    if (!isAnswer(error, ...kinds)) throw error;
    return undefined;
  };
}
