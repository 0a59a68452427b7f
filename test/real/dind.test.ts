import { expect, test } from "vitest";
import { podRoom } from "../../shared/pods/room.ts";
import { expectSuccess, sized, useRelease } from "./support.ts";

const lab = useRelease("dind");

test("dockerd is ready before the runner registers, is counted in the berth, and gets its settings", async () => {
  const { real } = lab;

  const slow = { spec: { containers: [{ name: "dind", env: [{ name: "DELAY", value: "5" }] }] } };
  const dind = {
    ...sized("700m"),
    image: "lab.test/dind:1",
    mtu: 1300,
    registryMirror: "https://mirror.lab.test",
    args: ["--label=pool=d"],
  };
  await real.install({
    pools: { d: { mode: "dind", dind, runner: { ...sized("100m"), image: "lab.test/runner:docker", template: slow } } },
  });
  const steps = [
    { id: "info", run: "docker info --format '{{.RegistryConfig.Mirrors}} {{.Labels}}'" },
    "tar -C / -c bin lib lib64 | docker import - base; echo shared >file",
    {
      id: "run",
      run: `docker run --rm -v "$PWD:/w" -v /home/runner/externals:/__e:ro base sh -c 'cat /sys/class/net/eth0/mtu /w/file; /__e/node20/bin/node -p 6*7'`,
    },
  ];
  const job = await real.job("d", steps);
  expectSuccess(job);
  expect([job.step("info").output, job.step("run").output]).toEqual([
    "[https://mirror.lab.test/] [pool=d]\n",
    "1300\nshared\n42\n",
  ]);
  expect(podRoom(real.seen.get(job.runnerName ?? "")).cpu).toBe(800);
  await real.quiet();
});
