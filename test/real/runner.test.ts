// What Berth must make up for in the runner: what it masks, hides, cuts or leaves out.
import { describe, expect, test } from "vitest";
import { until } from "../lab/until.ts";
import { expectSuccess, GLIBC, sized, useRelease } from "./support.ts";

const runnerWith = (container: object) => ({
  runner: { ...sized("50m"), template: { spec: { containers: [{ name: "runner", ...container }] } } },
});
const lab = useRelease("runner", {
  pools: {
    plain: { runner: sized("50m") },
    k: { mode: "kubernetes", runner: sized("50m"), workflow: sized("100m") },
    loud: runnerWith({ env: [{ name: "ACTIONS_RUNNER_PRINT_LOG_TO_STDOUT", value: "1" }] }),
    unconfigured: runnerWith({
      command: ["/bin/sh", "-c", "unset ACTIONS_RUNNER_INPUT_JITCONFIG; exec /home/runner/run.sh 2>&1"],
      env: [{ name: "ACTIONS_RUNNER_PRINT_LOG_TO_STDOUT", value: "1" }],
    }),
  },
});

const logged = (pattern: RegExp) => until(`${pattern} is logged`, async () => pattern.exec(await lab.real.logs())?.[0]);
const workflowPod = (job) => lab.real.seen.get(`${job.runnerName}-workflow`);

describe.concurrent("services resolve by name", () => {
  const web = (name: string, port: number) => ({
    image: "lab.test/web:1",
    env: { MESSAGE: `${name} here`, PORT: String(port) },
    options: `--health-cmd "wget -qO- localhost:${port}"`,
  });
  const services = { db: web("one", 81), postgres: web("two", 82) };
  const both = "wget -qO- db:81; wget -qO- postgres:82";
  const CREDENTIALS = '{\n  "type": "account"\n}';

  test("beside a secret that masks every brace, with no resolver", async () => {
    const job = await lab.real.job("k", [{ id: "s", run: both }], { ...GLIBC, services, secrets: { CREDENTIALS } });
    expectSuccess(job);
    expect(job.step("s").output).toBe("one here\ntwo here\n");
    expect(workflowPod(job).spec.dnsPolicy).toBe("ClusterFirst");
  });

  test("when a secret masks a name, also in a container step, and other names resolve as before", async () => {
    const steps = [
      { id: "s", run: both },
      { id: "docker", uses: "docker://lab.test/busybox:1", with: { args: `sh -c "${both}"` } },
      { id: "cluster", run: "wget http://kubernetes.default:443 2>&1 | head -1; ! wget -q http://none.example" },
    ];
    const secrets = { CREDENTIALS, DB_USER: "postgres" };
    const job = await lab.real.job("k", steps, { ...GLIBC, services, secrets });
    expectSuccess(job);
    expect(job.step("s").output).toBe("one here\ntwo here\n");
    expect(job.step("docker").output).toBe("one here\ntwo here\n");
    expect(job.step("cluster").output).toContain("(10.96.0.1:443)");
    expect(JSON.stringify(workflowPod(job))).not.toContain("postgres");
  });

  test("when services is an expression", async () => {
    const job = await lab.real.job("k", [{ id: "s", run: both }], {
      container: "lab.test/glibc:uid2000",
      services: "${{ fromJSON(vars.SERVICES) }}",
      contexts: { vars: { SERVICES: JSON.stringify(services) } },
    });
    expectSuccess(job);
    expect(job.step("s").output).toBe("one here\ntwo here\n");
  });
});

describe.concurrent("containers get what Docker would give them", () => {
  test("an argument of several lines keeps its line breaks and indentation", async () => {
    const script = 'if true; then\n  echo "a  b"\nfi';
    const actions = {
      "acme/echo@v1": {
        "action.yml": `inputs: { script: {} }
runs: { using: docker, image: "docker://lab.test/echo:1", args: [-c, "\${{ inputs.script }}"] }`,
      },
    };
    const steps = [
      { id: "action", uses: "acme/echo@v1", with: { script } },
      { id: "docker", uses: "docker://lab.test/echo:1", with: { args: '"a\n  b" c\n' } },
    ];
    const job = await lab.real.job("k", steps, { actions });
    expectSuccess(job);
    expect(job.step("action").output).toBe(`arg:[-c]\narg:[${script}]\n`);
    expect(job.step("docker").output).toBe("arg:[a\n  b]\narg:[c]\n");
  });

  test("an anonymous volume exists, can be written, and holds what the image has there", async () => {
    const container = { image: "lab.test/glibc:uid2000", volumes: ["/data"], options: "--read-only" };
    const services = {
      seeded: { image: "lab.test/web:1", volumes: ["/usr/local/bin"], options: '--health-cmd "wget -qO- localhost"' },
      shellless: { image: "lab.test/shellless:1", command: "httpd -f -p 81 -h /data", volumes: ["/data"] },
    };
    const run = "touch /data/file; wget -qO- seeded; wget -qO- shellless:81 2>&1 | grep -o 404";
    const job = await lab.real.job("k", [{ id: "s", run }], { container, services });
    expectSuccess(job);
    expect(job.step("s").output).toBe("hello\n404\n");
  });

  test("an image is pulled, a private one with the job's credentials only", async () => {
    const read = (file: string, container: object) =>
      lab.real.job("k", [{ id: "s", run: `cat ${file}` }], { container });
    const login = (password: string) => ({
      image: "private.lab.test/secret:1",
      credentials: { username: "lab", password },
    });
    const [open, refused] = await Promise.all([
      read("/pulled", { image: "lab.test/pulled:1" }),
      read("/secret", login("wrong")),
    ]);
    expect(open.step("s").output, open.log).toBe("pulled\n");
    expect(refused.log).toMatch(/secret:1 cannot be pulled.*401 Unauthorized.*its credentials/s);
    const allowed = await read("/secret", login("lab-password"));
    expect(allowed.step("s").output, allowed.log).toBe("secret\n");
  });
});

describe.concurrent("a failure is told with its cause", () => {
  test("a cancelled step", async () => {
    const job = lab.real.queue("k", ["echo waiting; printf unfinished; sleep 600"], GLIBC);
    await lab.real.printed(job, "waiting");
    lab.real.github.cancel(job);
    expect((await job.done).annotations).toContainEqual({
      level: "failure",
      message: expect.stringContaining("Berth: the step was stopped, as its job was cancelled"),
    });
  });

  test("a killed worker, whose job the listener announces as completed", async () => {
    const job = await lab.real.job("plain", ["kill -9 $PPID"]);
    expect(job.result).toBe("failed");
    const line = await logged(/.*the runner's worker exited with 137 in the middle of its job.*/);
    expect(line).toContain(job.runnerName);
  });

  test("a runner that cannot start", async () => {
    const job = lab.real.queue("unconfigured", ["true"]);
    expect(await logged(/before any job: [^"]*/)).toMatch(/^before any job: An error occurred: Not configured/);
    lab.real.github.cancel(job);
  });
});

test.concurrent("what Berth sets for the runner does not reach the steps, and a template can have its diagnostics", async () => {
  const run = "env | grep -E '^(DOTNET|COMPlus|BERTH)_|PRINT_LOG_TO_STDOUT=.' || true";
  const jobs = await Promise.all(["k", "loud"].map((pool) => lab.real.job(pool, [{ id: "s", run }])));
  expect(jobs.map((job) => job.step("s").output)).toEqual(["", "ACTIONS_RUNNER_PRINT_LOG_TO_STDOUT=1\n"]);
});
