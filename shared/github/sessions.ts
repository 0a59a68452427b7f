import type { Connection } from "./connection.ts";
import { allow } from "./errors.ts";
import { SCALE_SETS } from "./scale-sets.ts";
import { type Envelope, envelopeSchema, read, type Session, sessionSchema } from "./wire.ts";

export async function openSession(github: Connection, scaleSetId: number, ownerName: string): Promise<Session> {
  const path = `${SCALE_SETS}/${scaleSetId}/sessions`;
  return read(sessionSchema, await github.service({ call: "open-session", method: "POST", path, body: { ownerName } }));
}

/** Renews the queue token, and brings fresh statistics. */
export async function refreshSession(github: Connection, scaleSetId: number, id: string): Promise<Session> {
  const path = `${SCALE_SETS}/${scaleSetId}/sessions/${id}`;
  return read(sessionSchema, await github.service({ call: "refresh-session", method: "PATCH", path }));
}

export async function closeSession(github: Connection, scaleSetId: number, id: string): Promise<void> {
  const path = `${SCALE_SETS}/${scaleSetId}/sessions/${id}`;
  await github.service({ call: "close-session", method: "DELETE", path }).catch(allow(400, 404));
}

const queueToken = (session: Session) => ({ authorization: `Bearer ${session.messageQueueAccessToken}` });

/** The long poll. `undefined` means that nothing came, which says nothing about demand. */
export async function poll(
  github: Connection,
  session: Session,
  { after, capacity, signal }: { after: number; capacity: number; signal: AbortSignal },
): Promise<Envelope | undefined> {
  const url = new URL(session.messageQueueUrl);
  if (after > 0) url.searchParams.set("lastMessageId", String(after));
  const headers = {
    ...queueToken(session),
    accept: "application/json; api-version=6.0-preview",
    "x-scalesetmaxcapacity": String(capacity),
  };
  const body = await github.transport.send({ call: "poll", method: "GET", url, headers, signal });
  return body ? read(envelopeSchema, body) : undefined;
}

export async function acknowledge({ transport }: Connection, session: Session, messageId: number): Promise<void> {
  const url = new URL(session.messageQueueUrl);
  url.pathname = `${url.pathname.replace(/\/$/, "")}/${messageId}`;
  const send = () => transport.send({ call: "acknowledge", method: "DELETE", url, headers: queueToken(session) });
  await transport.retrying(send).catch(allow(404));
}

/** GHES assigns a job only once it is acquired. */
export async function acquireJobs(
  github: Connection,
  scaleSetId: number,
  session: Session,
  requests: number[],
): Promise<void> {
  const path = `${SCALE_SETS}/${scaleSetId}/acquirejobs`;
  const token = session.messageQueueAccessToken;
  await github.service({ call: "acquire-jobs", method: "POST", path, body: requests, token }).catch(allow(404));
}
