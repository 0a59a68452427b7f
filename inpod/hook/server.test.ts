// The real hook script under bash, started as the runner starts it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import * as fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { until } from "../../test/lab/until.ts";
import { serveHook } from "./server.ts";

function serve(perform) {
  const directory = mkdtempSync(join(tmpdir(), "berth-hook-"));
  const lifetime = new AbortController();
  onTestFinished(() => {
    lifetime.abort();
    rmSync(directory, { recursive: true });
  });
  const script = serveHook(directory, { perform, whyCancelled: () => "it timed out" }, lifetime.signal);
  function call(input: string) {
    const hook = spawn("bash", ["-e", script]);
    hook.stdin.on("error", () => {}).end(input);
    const ended = Promise.all([once(hook, "exit"), buffer(hook.stdout), buffer(hook.stderr)]);
    return { hook, ended: ended.then(([[code], stdout, stderr]) => ({ code, stdout, stderr })) };
  }
  return { call, directory };
}

test("calls that overlap each get their own output, byte for byte, and exit code, and leave no file", async () => {
  const { call, directory } = serve(async ({ out, err, times, code }, { write }) => {
    for (let count = 0; count < times; count++) await write(1, Buffer.from(out));
    await write(2, Buffer.from(err));
    return code;
  });
  const bytes = fc.array(fc.nat(255), { maxLength: 300, size: "max" });
  const request = fc.record({ out: bytes, err: bytes, times: fc.nat(2000), code: fc.nat(255) });
  const requests = await fc.sample(request, { seed: 1, numRuns: 20 });
  const results = await Promise.all(requests.map((each) => call(`${JSON.stringify(each)}\n`).ended));
  for (const [index, { out, err, times, code }] of requests.entries()) {
    expect(results[index].code).toBe(code);
    expect(results[index].stdout.equals(Buffer.concat(Array(times).fill(Buffer.from(out))))).toBe(true);
    expect([...results[index].stderr]).toEqual(err);
  }
  await until("the calls' FIFOs are gone", () => readdirSync(directory).length === 2);
});

test.for(["SIGINT", "SIGTERM"])("%s cancels the call, and the cause follows the step's last output", async (signal) => {
  const started = Promise.withResolvers<void>();
  const { call } = serve(async (_, { cancelled, write }) => {
    started.resolve();
    await once(cancelled, "abort");
    await write(1, Buffer.from("half a line"));
    return 9;
  });
  const { hook, ended } = call("{}");
  await started.promise;
  hook.kill(signal);
  const { code, stdout } = await ended;
  expect(code).toBe(9);
  expect(String(stdout)).toBe("half a line\n::error::Berth: it timed out\n");
});

test("a hook that is killed cancels its call", async () => {
  const signals: AbortSignal[] = [];
  const { call } = serve((_, { cancelled }) => {
    signals.push(cancelled);
    return once(cancelled, "abort").then(() => 1);
  });
  const { hook, ended } = call("{}");
  await until("the call has come", () => signals[0]);
  hook.kill("SIGKILL");
  await ended;
  expect(signals[0].aborted).toBe(true);
});

test.for([
  ["is not JSON", '{"password": "s3cr3t', "the hook's input is not JSON"],
  ["is too large", `"${"x".repeat(9 * 2 ** 20)}"`, "the step's description is larger than 8 MiB"],
  ["cannot be performed", "{}", "100%25 wrong%0A::stop-commands::x"],
])("a request that %s fails with one annotation", async ([, input, message]) => {
  const { call } = serve(() => Promise.reject(new Error("100% wrong\n::stop-commands::x")));
  const { code, stdout } = await call(input).ended;
  expect(code).toBe(1);
  expect(String(stdout)).toBe(`::error::Berth: ${message}\n`);
});
