import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { until } from "../lab/until.ts";
import { expectSuccess, GLIBC, gate, sized, useRelease } from "./support.ts";

const pool = (workflow: object, more = {}) => ({
  mode: "kubernetes",
  runner: sized("50m"),
  workflow: { ...sized("200m"), ...workflow },
  ...more,
});
const lab = useRelease("containers", {
  pools: {
    k: pool({}),
    tight: pool({ resources: { requests: { cpu: "200m", memory: "64Mi" }, limits: { cpu: "200m", memory: "64Mi" } } }),
    cloud: pool({
      template: {
        spec: {
          serviceAccountName: "deployer",
          containers: [{ name: "job", env: [{ name: "FROM_POOL", value: "yes" }] }],
        },
      },
    }),
    node: pool({ allowPrivileged: true, allowHostPaths: ["/var/log"] }, { workspace: { type: "node" } }),
    broken: pool({
      template: {
        spec: {
          volumes: [{ name: "v", secret: { secretName: "absent" } }],
          containers: [{ name: "job", volumeMounts: [{ name: "v", mountPath: "/v" }] }],
        },
      },
    }),
  },
});

const image = (name: string, more = {}) => ({ container: { image: `lab.test/${name}`, ...more } });
const web = (env: Record<string, string>, more = {}) => ({ image: "lab.test/web:1", env, ...more });
const jsAction = (main: string, inputs = "") => ({
  "action.yml": `name: a\n${inputs}runs: { using: node24, main: index.js }\n`,
  "index.js": main,
});

describe.concurrent("workflows run as on hosted runners", () => {
  test.for(["glibc:1", "glibc:uid1001", "glibc:uid2000"])("checkout, outputs and clean-up work in %s", async (name) => {
    const checkout = jsAction(
      `const fs = require("fs"); fs.mkdirSync("src"); fs.writeFileSync("src/a", process.env["INPUT_FETCH-DEPTH"]);
       fs.appendFileSync(process.env.GITHUB_OUTPUT, "uid=" + process.getuid() + "\\n");`,
      "inputs: { fetch-depth: { default: '1' } }\n",
    );
    const steps = [
      { id: "checkout", uses: "acme/checkout@v1", with: { "fetch-depth": "it's 0" } },
      'mkdir bin; printf "#!/bin/sh\\necho tool" >bin/tool; chmod +x bin/tool; echo $PWD/bin >>$GITHUB_PATH; echo LATER=set >>$GITHUB_ENV; touch $HOME/x',
      { id: "use", run: 'echo "$(cat src/a) $(tool) $LATER $CI $GITHUB_ACTIONS $HOME"; test -s $GITHUB_EVENT_PATH' },
    ];
    const outputs = { uid: "${{ steps.checkout.outputs.uid }}" };
    const job = await lab.real.job("k", steps, { ...image(name), outputs, actions: { "acme/checkout@v1": checkout } });
    expectSuccess(job);
    expect(job.outputs).toEqual({ uid: /\d{4}/.exec(name)?.[0] ?? "0" });
    expect(job.step("use").output).toBe("it's 0 tool set true true /github/home\n");
  });

  test("a local action written by an earlier step, a composite one and a docker:// one are found and run", async () => {
    const write = `mkdir js both; echo 'runs: { using: node20, main: i.js }' >js/action.yml; echo 'console.log(process.version.slice(0, 3))' >js/i.js
      echo 'runs: { using: composite, steps: [{ run: echo composite, shell: bash }] }' >both/action.yml`;
    const docker = {
      id: "docker",
      uses: "docker://lab.test/busybox:1",
      with: { entrypoint: "sh", args: '-c "cat js/i.js >/dev/null && echo $SAID; echo k=v >>$GITHUB_OUTPUT"' },
      env: { SAID: "$(HOME) $$" },
    };
    const steps = [
      write,
      { id: "js", uses: "./js" },
      { uses: "./both" },
      docker,
      { id: "default", uses: "docker://lab.test/echo:1" },
    ];
    const job = await lab.real.job("k", steps, { ...GLIBC, outputs: { k: "${{ steps.docker.outputs.k }}" } });
    expectSuccess(job);
    expect(job.step("js").output).toBe("v20\n");
    expect(job.log).toMatch(/^composite$/m);
    expect([job.step("docker").output, job.outputs]).toEqual(["$(HOME) $$\n", { k: "v" }]);
    expect(job.step("default").output).toBe("arg:[default]\n");
  });

  test("a job needs no container, also for a docker:// step, whose exit code is the step's", async () => {
    const steps = [
      { id: "here", run: "id -u" },
      { id: "docker", uses: "docker://lab.test/busybox:1", with: { args: 'sh -c "echo out; exit 42"' } },
    ];
    const job = await lab.real.job("k", steps);
    expect(job.step("here").output).toBe("1001\n");
    expect(job.step("docker")).toMatchObject({ output: "out\n", exitCode: 42 });
  });

  test("an image needs only sh and tail, and Alpine is recognised", async () => {
    const actions = { "acme/a@v1": jsAction("") };
    const [tiny, alpine] = await Promise.all([
      lab.real.job("k", [{ id: "s", run: "echo $A; exit 3", env: { A: "b" } }], image("tiny:1")),
      lab.real.job("k", [{ id: "s", run: "echo ash" }, { uses: "acme/a@v1" }], { ...image("alpine:1"), actions }),
    ]);
    expect(tiny.step("s")).toMatchObject({ output: "b\n", exitCode: 3 });
    expect(alpine.step("s").output).toBe("ash\n");
    // The runner stand-in has no musl build of Node, which shows that the runner asked for it.
    expect(alpine.log).toContain("no /home/runner/externals/node24_alpine/bin/node");
  });

  test("container env, volumes, credentials and the usual options apply", async () => {
    const options =
      '--user 1234:567 --cpus 0.5 --memory 256m --shm-size=2g -e "FROM=an option" --add-host x.test:10.77.0.1 --init --ulimit nofile=9';
    const container = {
      env: { SECRET: "s3cr3t-value" },
      volumes: ["shared:/shared"],
      credentials: { username: "u", password: "pa55-word" },
      options,
    };
    const run =
      "echo $(id -u):$(id -g) $FROM ${#SECRET}; touch /shared/x; grep -c x.test /etc/hosts; df -m /dev/shm | grep -c ' 256 '";
    const job = await lab.real.job("k", [{ id: "s", run }], image("glibc:1", container));
    expectSuccess(job);
    expect(job.step("s").output).toBe("1234:567 an option 12\n1\n1\n");
    expect(job.log).toContain("--ulimit has no counterpart");
    const pod = lab.real.seen.get(`${job.runnerName}-workflow`);
    expect(pod.spec.containers[0].resources.limits).toEqual({ cpu: "500m", memory: "256Mi" });
    expect(pod.spec.imagePullSecrets).toEqual([{ name: `${pod.metadata.name}-pull-0` }]);
    expect(JSON.stringify(pod)).not.toMatch(/s3cr3t|pa55/);
  });

  test("any env value and argument reaches the step byte for byte", async () => {
    const tricky = fc.constantFrom(
      "'",
      '"',
      "\\",
      "$",
      "`",
      "$(A)",
      "$$",
      " ",
      "  ",
      "\n",
      "\r\n",
      "\t",
      "=",
      "*",
      "é",
      "🙂",
      "\x01",
      "%s",
      "#",
    );
    const text = fc
      .array(fc.oneof(tricky, fc.string({ unit: "binary" })), { maxLength: 8 })
      .map((parts) => parts.join("").replaceAll("\0", ""));
    const values = await fc.sample(text, { seed: 1, numRuns: 60 });
    const env = Object.fromEntries(values.map((value, index) => [index % 2 ? `V${index}` : `V-${index}.x`, value]));
    const dump = "cat /proc/self/environ | xxd -p | tr -d '\\n'";
    const steps = [
      { id: "script", shell: "sh -c \"cat /proc/$$/environ | xxd -p | tr -d '\\n'\" {0}", run: "true", env },
      {
        id: "docker",
        uses: "docker://lab.test/busybox:1",
        with: { args: `sh -c "${dump.replace("self", "1")}"` },
        env,
      },
    ];
    const job = await lab.real.job("k", steps, GLIBC);
    expectSuccess(job);
    for (const id of ["script", "docker"]) {
      const entries = Buffer.from(job.step(id).output.trim(), "hex").toString().split("\0");
      expect(entries).toEqual(expect.arrayContaining(Object.entries(env).map(([name, value]) => `${name}=${value}`)));
    }
  });

  test("steps neither read nor copy a workspace of 100,000 files", async () => {
    const make =
      "mkdir many; cd many; seq 100000 | xargs touch -d 2001-01-01; cd ..; touch -d 2001-01-01 many; stat -c '%i %X %Z' many many/1 >before";
    const steps = [make, ...Array(20).fill("true"), "stat -c '%i %X %Z' many many/1 | cmp - before"];
    expectSuccess(await lab.real.job("k", steps, GLIBC));
  });

  test("a time-out ends the step's whole process tree, and later steps run", async () => {
    const tree = `trap '' INT TERM; sleep 601 & (setsid sleep 602 &); env -i sh -c 'trap "" INT TERM; sleep 603' & sleep 604`;
    const steps = [
      "sleep 700 >/dev/null 2>&1 &",
      // The real runner counts whole minutes.
      { id: "slow", run: tree, timeoutMinutes: process.env.LAB_RUNNER ? 1 : 0.03 },
      { id: "after", if: "always()", run: "ps -o stat,args | grep -E 'sleep [0-9]|^Z' | grep -v grep | cut -c6-" },
    ];
    const job = await lab.real.job("k", steps, GLIBC);
    expect(job.result).toBe("failed");
    expect(job.step("slow").log).toContain("##[error]Berth: the step timed out");
    expect(job.step("after").output).toBe("sleep 700\n");
  });

  test("a cancelled step gets SIGINT", async () => {
    const job = lab.real.queue(
      "k",
      [{ id: "s", run: "trap 'echo interrupted; exit 9' INT; echo waiting; sleep 600" }],
      GLIBC,
    );
    await lab.real.printed(job, "waiting");
    lab.real.github.cancel(job);
    expect((await job.done).result).toBe("canceled");
    expect(job.step("s").output).toContain("interrupted");
  });

  test("output is whole through /dev/stdout, beside a daemon, and from steps that overlap", async () => {
    const steps = [
      { id: "daemon", run: "(while :; do sleep 2; echo late; done) & echo a >/dev/stdout; echo b >/dev/stdout" },
      { id: "first", run: "until [ -e second ]; do sleep 0.1; done; echo first", background: true },
      { id: "second", run: "sleep 2; touch second; echo second" },
      { id: "big", run: "yes 0123456789012345678901234567890123456789012345678 2>&- | head -n 4000000" },
    ];
    const job = await lab.real.job("k", steps, GLIBC);
    expectSuccess(job);
    expect(["daemon", "first", "second"].map((id) => job.step(id).output)).toEqual(["a\nb\n", "first\n", "second\n"]);
    const expected = createHash("sha256").update(
      "0123456789012345678901234567890123456789012345678\n".repeat(4_000_000),
    );
    const { bytes, sha256, lostLines } = job.step("big");
    // The real runner does not upload the first block of a long log to the stand-in, but says how many lines it logged.
    if (process.env.LAB_RUNNER) expect(bytes / 50 + lostLines).toBeGreaterThanOrEqual(4_000_000);
    else expect({ bytes, sha256 }).toEqual({ bytes: 200_000_000, sha256: expected.digest("hex") });
  });
});

describe.concurrent("services", () => {
  const slow = (port: string) => ({
    options: `--health-cmd "wget -qO- localhost:${port}" --health-interval 5s --health-retries 20`,
  });

  test("are awaited, and reached by name and mapped port, from container steps too", async () => {
    const services = {
      db: web({ MESSAGE: "db", DELAY: "4" }, { ports: ["8080:80"], ...slow("80") }),
      my_cache: web({ MESSAGE: "cache", PORT: "81" }, slow("81")),
    };
    const steps = [
      { id: "s", run: "for at in db my_cache:81 localhost:8080; do wget -qO- $at; done" },
      { id: "docker", uses: "docker://lab.test/busybox:1", with: { args: "wget -qO- db" } },
    ];
    const job = await lab.real.job("k", steps, { ...image("glibc:uid2000"), services });
    expectSuccess(job);
    expect([job.step("s").output, job.step("docker").output]).toEqual(["db\ncache\ndb\n", "db\n"]);
  });

  test("work without a job container, on localhost", async () => {
    const services = { db: web({ MESSAGE: "db" }, { ports: ["80:80", "90"], ...slow("80") }) };
    const outputs = { ports: "${{ toJSON(job.services.db.ports) }}" };
    const job = await lab.real.job("k", [{ id: "s", run: "wget -qO- 127.0.0.1:80" }], { services, outputs });
    expectSuccess(job);
    expect(job.step("s").output).toBe("db\n");
    expect(JSON.parse(job.outputs.ports)).toEqual({ 80: "80", 90: expect.stringMatching(/^\d{5}$/) });
  });
});

describe.concurrent("what cannot work fails with its cause and the way out", () => {
  const dockerfile = {
    "acme/d@v1": { "action.yml": "runs: { using: docker, image: Dockerfile }", Dockerfile: "FROM scratch" },
  };
  test.for<[string, string, any, RegExp, any?]>([
    ["a missing image", "k", image("none:1"), /lab.test\/none:1 cannot be pulled.*Check the image's name/s],
    [
      "--privileged",
      "k",
      image("glibc:1", { options: "--privileged" }),
      /--privileged would widen.*workflow.allowPrivileged/,
    ],
    [
      "a host path",
      "k",
      image("glibc:1", { volumes: ["/home/runner/_work/../../../etc:/x"] }),
      /would widen.*allowHostPaths/,
    ],
    [
      "the Docker socket",
      "k",
      image("glibc:1", { volumes: ["/var/run/docker.sock:/var/run/docker.sock"] }),
      /mode: dind/,
    ],
    ["an unknown option", "k", image("glibc:1", { options: "--gpus all" }), /--gpus cannot be applied/],
    ["a missing volume", "broken", GLIBC, /secret "absent" not found.*workflow.template/],
    [
      "a declared port clash",
      "k",
      { services: { a: web({}, { ports: ["1:80"] }), b: web({}, { ports: ["2:80"] }) } },
      /service a and the service b both listen on port 80/,
    ],
    [
      "two services of one image on one port",
      "k",
      { ...GLIBC, services: { a: web({}), b: web({}) } },
      /exited with 1. A job's services share one network/,
    ],
    [
      "an unhealthy service",
      "k",
      {
        services: {
          a: web({}, { options: "--health-cmd false --health-interval 1s --health-retries 1 --health-timeout 1s" }),
        },
      },
      /service a did not become healthy/,
    ],
    ["a Dockerfile action", "k", { actions: dockerfile }, /Dockerfile.*mode: dind/, { uses: "acme/d@v1" }],
    ["a process out of memory", "tight", GLIBC, /lack of memory.*limit is 64Mi/, "tail /dev/zero"],
    ["the death of the job container", "k", GLIBC, /the job container has ended, so the step has failed/, "kill -9 -1"],
  ])("%s", async ([, name, spec, message, step = "true"]) => {
    const job = await lab.real.job(name, [step], spec);
    expect(job.result).toBe("failed");
    expect(job.log).toMatch(message);
  });
});

test("the workflow pod uses the pool's service account and gains nothing else", async () => {
  const { real } = lab;
  await real.admin.kubectl("create", "serviceaccount", "deployer", "-n", real.release.jobNamespace);
  const job = await real.job(
    "cloud",
    [{ id: "s", run: "echo $FROM_POOL; ls /var/run/secrets /berth 2>/dev/null || true" }],
    GLIBC,
  );
  expect(job.step("s").output, job.log).toBe("yes\n");
  expect(real.seen.get(`${job.runnerName}-workflow`).spec.serviceAccountName).toBe("deployer");
  expect(real.seen.get(job.runnerName ?? "").spec.serviceAccountName).toBe("containers-job");
});

test("a pool may allow wider rights, and a workspace on the node is removed after its job", async () => {
  const { real } = lab;
  const job = await real.job(
    "node",
    ["touch file; mount -t tmpfs none /tmp; ls /logs/*"],
    image("glibc:1", { options: "--privileged", volumes: ["/var/log/pods:/logs:ro"] }),
  );
  expectSuccess(job);
  const { spec } = real.seen.get(`${job.runnerName}-workflow`);
  const onNode = `${real.admin.directory}/${spec.nodeName}${spec.volumes[0].hostPath.path.replace("/var/lib", "/var-lib")}`;
  await until("the directory is gone", () => !existsSync(onNode));
  expect(existsSync(onNode.replace(/\/pods\/.*/, "/pods"))).toBe(true);
});

test("requests that equal their limits are handed over too", async () => {
  const { real } = lab;
  const door = await gate();
  const job = real.queue("tight", [door.wait], GLIBC);
  await real.printed(job, "waiting");
  const applied = () => real.seen.get(`${job.runnerName}-workflow`).status.containerStatuses[0].resources;
  await until("the requests apply", () => applied().requests.memory === "64Mi");
  expect(applied()).toMatchObject({ requests: { cpu: "199m" }, limits: { cpu: "200m", memory: "64Mi" } });
  door.open();
  expectSuccess(await job.done);
});

test("a workflow pod that is lost before the first step is made again", async () => {
  const { real } = lab;
  const services = { db: web({ DELAY: "4" }, { options: '--health-cmd "wget -qO- localhost"' }) };
  const job = real.queue("k", ["wget -qO- db"], { ...GLIBC, services });
  await until("it waits for its service", () => job.log.includes("to be healthy"));
  await real.admin.kubectl(
    "delete",
    "pod",
    "-n",
    real.release.jobNamespace,
    `${job.runnerName}-workflow`,
    "--grace-period=1",
    "--wait=false",
  );
  expectSuccess(await job.done);
  expect(job.log).toContain("making the job's pod again, as it was lost before the first step: the pod was deleted");
});

test("a step's exit code and whole log survive restarts of the API server, the agent and the coordinator", async () => {
  const { real } = lab;
  const door = await gate();
  const run = `seq 1000; ${door.wait}; seq 1000; exit 1`;
  const jobs = [
    real.queue("k", [{ id: "s", run }], GLIBC),
    real.queue("k", [{ id: "s", uses: "docker://lab.test/busybox:1", with: { args: `sh -c "${run}"` } }]),
  ];
  for (const job of jobs) await real.printed(job, "waiting");
  for (const pod of [await real.leaderPod(), ...(await real.release.ownPods("agent"))]) await real.kill(pod);
  await real.admin.cluster("stop", "apiserver");
  door.open();
  await jobs[0]?.done;
  await real.admin.cluster("start", "apiserver");
  const thousand = Array.from({ length: 1000 }, (_, index) => `${index + 1}\n`).join("");
  for (const job of jobs) {
    const { exitCode, output } = (await job.done).step("s");
    expect(exitCode).toBe(1);
    expect(output.replaceAll(/^Berth: waiting.*\n/gm, "")).toBe(`${thousand}waiting\n${thousand}`);
  }
  await real.quiet();
});

test("a job reaches neither the status port, nor the API server, nor another job's files and JIT config", async () => {
  const { real } = lab;
  const door = await gate();
  const other = real.queue("k", [`echo theirs >private-file; ${door.wait}`], GLIBC);
  await real.printed(other, "waiting");
  const { podIP } = (await real.leaderPod()).status;
  const probe = `for path in 8081/status.json 8080/status.json 8080/livez; do wget -qO /dev/null ${podIP}:$path 2>/dev/null && echo $path; done
    ls /var/run/secrets 2>/dev/null; find / -xdev -name private-file 2>/dev/null; find /home/runner/_work -name private-file
    grep -l JITCONFIG /proc/1/environ /berth/..data/token; env | grep JITCONFIG; true`;
  const job = await real.job("k", [{ id: "s", run: probe, shell: "sh {0}" }]);
  door.open();
  // The lab's network enforces no NetworkPolicy, which would close the health port too.
  expect(job.step("s").output).toBe("8080/livez\n");
  expectSuccess(await other.done);
});
