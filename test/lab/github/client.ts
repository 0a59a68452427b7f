// A bare scale set client, with no retries and no refresh, for tests that need a session or a JIT config by hand.

export interface Answer {
  status: number;
  headers: Headers;
  body: any;
}

export async function send(method: string, url: string, authorization: string, body?: unknown, headers = {}) {
  const response = await fetch(url, {
    method,
    headers: { authorization, "content-type": "application/json", ...headers },
    body: body === undefined ? undefined : JSON.stringify(body),
  });
  const text = await response.text();
  const isJson = response.headers.get("content-type")?.includes("json");
  return { status: response.status, headers: response.headers, body: isJson ? JSON.parse(text) : text } as Answer;
}

/** Creates a scale set in the organization `acme`, and opens its session. */
export async function openScaleSet(github: { url: string; token: string }, name: string) {
  const api = `${github.url}/api/v3`;
  const registration = await send(
    "POST",
    `${api}/orgs/acme/actions/runners/registration-token`,
    `Bearer ${github.token}`,
  );
  const request = { url: `${github.url}/acme`, runner_event: "register" };
  const admin = await send(
    "POST",
    `${api}/actions/runner-registration`,
    `RemoteAuth ${registration.body.token}`,
    request,
  );
  const service = (method: string, path: string, body?: unknown, token: string = admin.body.token) =>
    send(method, `${admin.body.url}_apis/${path}?api-version=6.0-preview`, `Bearer ${token}`, body);

  const created = await service("POST", "runtime/runnerscalesets", { name, runnerGroupId: 1 });
  const path = `runtime/runnerscalesets/${created.body.id}`;
  const session = (await service("POST", `${path}/sessions`, { ownerName: "test" })).body;
  const queueToken = `Bearer ${session.messageQueueAccessToken}`;
  const poll = (capacity = 100) =>
    send("GET", session.messageQueueUrl, queueToken, undefined, { "x-scalesetmaxcapacity": String(capacity) });

  return {
    service,
    path,
    session,
    poll,
    /** Polls once and acknowledges. */
    async receive(capacity?: number): Promise<{ messages: any[]; statistics?: any }> {
      const { status, body } = await poll(capacity);
      if (status !== 200) return { messages: [] };
      const url = new URL(session.messageQueueUrl);
      url.pathname += `/${body.messageId}`;
      await send("DELETE", url.href, queueToken);
      return { messages: JSON.parse(body.body), statistics: body.statistics };
    },
    async jit(runnerName: string): Promise<string> {
      const { status, body } = await service("POST", `${path}/generatejitconfig`, { name: runnerName, workFolder: "" });
      if (status !== 200) throw new Error(`${status} ${body.typeName}`);
      return body.encodedJITConfig;
    },
  };
}
