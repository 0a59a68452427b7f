import { expect, test } from "vitest";
import { Artifacts } from "./artifacts.ts";

test("an artifact is its blocks in the listed order, once a run, and only with a job's token and the right size", async () => {
  const artifacts = new Artifacts();
  const app = artifacts.routes((token) => (token === "job" ? { run: { id: 5 } } : undefined));
  const call = async (method, body, token = "job") =>
    app.request(`/twirp/github.actions.results.api.v1.ArtifactService/${method}`, {
      method: "POST",
      headers: { authorization: `Bearer ${token}` },
      body: JSON.stringify({ name: "logs", ...body }),
    });
  expect((await call("CreateArtifact", {}, "stale")).status).toBe(401);

  const { signed_upload_url } = await (await call("CreateArtifact")).json();
  const put = async (query, body) => app.request(`${signed_upload_url}?${query}`, { method: "PUT", body });
  await put("comp=block&blockid=Yg%3D%3D", "two");
  await put("comp=block&blockid=YQ%3D%3D", "one");
  await put("comp=blocklist", "<BlockList><Latest>YQ==</Latest><Latest>Yg==</Latest></BlockList>");
  expect((await call("FinalizeArtifact", { size: "7" })).status).toBe(400);
  expect(artifacts.list()).toEqual([]);

  await call("FinalizeArtifact", { size: "6" });
  expect(artifacts.list()).toEqual([{ id: 1, runId: 5, name: "logs", content: Buffer.from("onetwo") }]);
  expect((await call("CreateArtifact")).status).toBe(409);
  await call("DeleteArtifact");
  expect(await (await call("ListArtifacts")).json()).toEqual({ artifacts: [] });
});
