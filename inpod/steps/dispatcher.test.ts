// The real dispatcher under this machine's shells, with no container around it.
import { spawn, spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { Dispatcher } from "./dispatcher.ts";

const SHELLS = [["dash"], ["bash", "--posix"], ["busybox", "sh"]].filter(
  ([file, ...args]) => spawnSync(file, [...args, "-c", ":"]).status === 0,
);

async function start([file, ...args]: string[]) {
  const directory = mkdtempSync(join(tmpdir(), "berth-steps-"));
  const dispatcher = new Dispatcher({ directory, seenAs: directory });
  spawn(file, [...args, ...dispatcher.command.slice(1)], { stdio: "ignore" });
  onTestFinished(() => {
    dispatcher.close();
    rmSync(directory, { recursive: true });
  });
  await dispatcher.announced;
  return async (argv: string[], env: [string, string][] = [], defaultEnv: [string, string][] = []) => {
    const chunks: Buffer[] = [];
    const call = {
      cancelled: new AbortController().signal,
      write: (_: number, data: Buffer) => void chunks.push(data),
      say() {},
    };
    const end = await dispatcher.run({ argv, env, defaultEnv, prependPath: [], workingDirectory: "/" }, call);
    return { code: end?.code, output: Buffer.concat(chunks).toString() };
  };
}

test.for(SHELLS)("under %s, any env value and argument reaches the step byte for byte", async (shell) => {
  const run = await start(shell);
  const text = fc.string({
    unit: fc.oneof(
      fc.constantFrom(..."'\"\\$`\n\r\t =*!#%".split("")),
      fc.integer({ min: 1, max: 0x2ff }).map((code) => String.fromCodePoint(code)),
    ),
  });
  const name = fc.constantFrom(
    "A",
    "b_1",
    "INPUT_FETCH-DEPTH",
    "a.b c",
    "1x",
    "UID",
    "IFS",
    "PWD",
    "RANDOM",
    "OPTIND",
    "berth_env",
    "é",
    "-x",
  );
  await fc.assert(
    fc.asyncProperty(
      fc.uniqueArray(fc.tuple(name, text), { selector: ([key]) => key }),
      fc.array(text),
      async (env, args) => {
        const variables = (await run(["/bin/cat", "/proc/self/environ"], env)).output.split("\0");
        expect(variables).toEqual(expect.arrayContaining(env.map(([key, value]) => `${key}=${value}`)));
        expect((await run(["/usr/bin/printf", "%s\\0", "first", ...args], env)).output.split("\0")).toEqual([
          "first",
          ...args,
          "",
        ]);
      },
    ),
    { seed: 1, numRuns: 100 },
  );
});

test.for(SHELLS)("under %s, a step's result is its exit code, and more steps than lanes all run", async (shell) => {
  const run = await start(shell);
  const results = await Promise.all(
    Array.from({ length: 25 }, (_, code) => run(["sh", "-c", `echo ${code}; exit ${code}`])),
  );
  expect(results).toEqual(results.map((_, code) => ({ code, output: `${code}\n` })));
  expect((await run(["no-such-program"])).code).toBe(127);
  expect((await run(["sh", "-c", "kill -9 $$"])).code).toBe(137);
  expect((await run(["sh", "-c", "kill -9 $PPID"])).code).toBeUndefined();
});

test("a default variable gives way to the container's and to the step's", async () => {
  const run = await start(SHELLS[0]);
  const defaults: [string, string][] = ["PATH", "OWN", "OTHER"].map((name) => [name, "default"]);
  const { output } = await run(["/bin/sh", "-c", 'echo "$PATH $OWN $OTHER"'], [["OWN", "step"]], defaults);
  expect(output).toBe(`${process.env.PATH} step default\n`);
});
