// What a runner's listener calls before it has a job: the token exchange, and the broker with its long poll.
import { randomUUID } from "node:crypto";
import type { BrokerErrorKind, BrokerMessage, JobCancellation, JobRequest } from "../runner/protocol.ts";
import { unsignedJwt } from "../runner/protocol.ts";
import { type App, type Call, claimsOf, credential, runnerOrigin } from "./http.ts";
import { RUN_SERVICE } from "./run-service.ts";
import type { Notice } from "./runner-session.ts";
import type { Runners } from "./runners.ts";
import type { Runner, Settings } from "./index.ts";

export const BROKER = "/_broker/";
export const TOKEN_PATH = "/_oauth/token";

const isOlder = (a: string, b: string) => a.localeCompare(b, "en", { numeric: true }) < 0;

function refuse(call: Call, statusCode: 403 | 404, errorKind: BrokerErrorKind, errorMessage: string): Response {
  return call.json({ source: "actions-broker-listener", errorKind, errorMessage, statusCode }, statusCode);
}

function toMessage(notice: Notice, origin: string, { cancelTimeoutMs }: Settings): BrokerMessage {
  if (notice.kind === "garbage") return { messageType: "RunnerJobRequest", body: "{" };
  if (notice.kind === "cancel") {
    const timeout = new Date(cancelTimeoutMs).toISOString().slice(11, 19);
    const cancellation: JobCancellation = { jobId: notice.job.jobId, timeout };
    return { messageType: "JobCancellation", body: JSON.stringify(cancellation) };
  }
  const request: JobRequest = {
    runner_request_id: notice.job?.jobId ?? randomUUID(),
    run_service_url: origin + RUN_SERVICE,
    should_acknowledge: true,
  };
  return { messageType: "RunnerJobRequest", body: JSON.stringify(request) };
}

/** An ephemeral runner that has done its job ends by itself. If its poll were refused, it would stop its worker. */
const isTurnedAway = ({ state, removedBy }: Runner) => state === "removed" && removedBy !== "job completed";

export function serveBroker(app: App, settings: Settings, runners: Runners): void {
  let nextMessageId = 1;
  const caller = (call: Call) => runners.withToken(credential(call, "bearer"));

  app.post(TOKEN_PATH, async (call) => {
    const { sub } = claimsOf(new URLSearchParams(await call.req.text()).get("client_assertion") ?? "");
    if (!runners.mayAuthenticate(sub)) {
      return call.json({ error: "invalid_client", error_description: "The registration was not found." }, 400);
    }
    return call.json({ access_token: unsignedJwt({ sub }), token_type: "Bearer", expires_in: 3000 });
  });

  app.post(`${BROKER}session`, (call) => {
    const runner = caller(call);
    if (!runners.openSession(runner, call.env.incoming.socket)) return call.json({ message: "Conflict" }, 409);
    return call.json({ sessionId: randomUUID() });
  });

  app.delete(`${BROKER}session`, (call) => {
    runners.closeSession(caller(call));
    return call.json({});
  });

  app.get(`${BROKER}message`, async (call) => {
    const runner = caller(call);
    const { runnerVersion = "", status } = call.req.query();
    const notFound = () => refuse(call, 404, "RunnerNotFound", `The runner ${runner.name} was not found.`);
    if (isTurnedAway(runner)) return notFound();
    const { session } = runner;
    if (!session) return refuse(call, 404, "RunnerSessionInvalid", "The runner has no session.");
    runner.version = runnerVersion;
    if (isOlder(runnerVersion, settings.minRunnerVersion)) {
      const message = `Runner version v${runnerVersion} is deprecated and cannot receive messages.`;
      return refuse(call, 403, "RunnerVersionTooOld", message);
    }

    runners.polled(runner);
    session.heardOn(call.env.incoming.socket);
    const notice = await session.next(call.env.outgoing, status === "Busy");
    if (isTurnedAway(runner)) return notFound();
    if (!notice) return call.body(null, 202);
    return call.json({ messageId: nextMessageId++, ...toMessage(notice, runnerOrigin(call, settings), settings) });
  });

  app.post(`${BROKER}acknowledge`, async (call) => {
    const { runnerRequestId } = await call.req.json<{ runnerRequestId: string }>();
    const { job } = caller(call);
    if (job?.state === "sent" && job.jobId === runnerRequestId) return call.json({});
    return refuse(call, 404, "AcknowledgeJobNotFound", "The job is gone.");
  });
}
