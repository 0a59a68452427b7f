import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parseAllDocuments, stringify } from "yaml";
import { PORT } from "../../shared/config/release.ts";
import { CHART, ROOT, run } from "../lab/admin.ts";
import { nodes, Sim } from "../lab/sim/index.ts";
import { until } from "../lab/until.ts";

const PROMTOOL = join(ROOT, ".toolchain/checks/bin/promtool");
const folder = mkdtempSync(join(tmpdir(), "berth-monitoring-"));
afterAll(() => rmSync(folder, { recursive: true }));

function write(name: string, content: object): string {
  writeFileSync(join(folder, name), stringify(content));
  return join(folder, name);
}

/** The chart's monitoring objects, by kind. */
async function render(monitoring: object, name = "berth") {
  const input = JSON.stringify({ github: { url: "https://github.com/acme", secretName: "secret" }, monitoring });
  const objects = parseAllDocuments(await run("helm", ["template", name, CHART, "-n", name, "-f", "-"], { input }));
  const ours = objects
    .map((each) => each.toJS())
    .filter((each) => each?.apiVersion.startsWith("monitoring.") || each?.metadata.labels?.grafana_dashboard);
  return Object.fromEntries(ours.map((each) => [each.kind, each]));
}

const ALL = { podMonitor: true, alerts: true, dashboard: true };
const { PodMonitor, PrometheusRule, ConfigMap } = await render(ALL);
const rules = PrometheusRule.spec.groups.flatMap((group) => group.rules);
const rulesFile = write("rules.yaml", PrometheusRule.spec);
const dashboardOf = ({ data }) => JSON.parse(Object.values<string>(data)[0]);

test("the chart adds monitoring only when asked, with the user's labels and apart from other releases", async () => {
  expect(await render({})).toEqual({});
  const other = await render({ ...ALL, labels: { release: "prometheus" } }, "other");
  expect(Object.values(other).map(({ metadata }) => metadata.labels.release)).toEqual(Array(3).fill("prometheus"));
  expect(dashboardOf(other.ConfigMap).uid).not.toBe(dashboardOf(ConfigMap).uid);
  expect(JSON.stringify([other.PrometheusRule.spec, dashboardOf(other.ConfigMap).templating])).not.toMatch(
    /berth-coordinator|"query":"berth"/,
  );
});

/** By alert: series, one sample a minute for 40 minutes, that fire it and that do not. */
const CASES: Record<string, { labels?: object; fires: string[][]; quiet: string[][] }> = {
  BerthNoLeader: {
    fires: [["berth_leader{} 1x30 0x10"], ["berth_leader{} 1x30 stale"]],
    quiet: [["berth_leader{} 1x38 0 0"], ["berth_leader{} 0x40", 'berth_leader{instance="2"} 1x40']],
  },
  BerthGitHubLinkDown: {
    labels: { pool: "a" },
    fires: [['berth_github_up{pool="a"} 1x30 0x10']],
    quiet: [['berth_github_up{pool="a"} 1x37 0x3']],
  },
  BerthPollStale: {
    labels: { pool: "a" },
    fires: [['berth_poll_age_seconds{pool="a"} 0+60x40', 'berth_github_up{pool="a"} 1x40']],
    quiet: [
      ['berth_poll_age_seconds{pool="a"} 50x40', 'berth_github_up{pool="a"} 1x40'],
      ['berth_poll_age_seconds{pool="a"} 0+60x40', 'berth_github_up{pool="a"} 0x40'],
    ],
  },
  BerthRunnersFailing: {
    labels: { pool: "a" },
    fires: [['berth_problems{pool="a",topic="Start"} _x30 1x10']],
    quiet: [['berth_problems{pool="a",topic="Start"} _x38 1x2'], ['berth_problems{pool="a",topic="Rerun"} 1x40']],
  },
  BerthJobsStuck: {
    labels: { pool: "a" },
    fires: [
      ['berth_waiting_jobs{pool="a",reason="no-room"} 2x33 0 2x6'],
      ['berth_waiting_jobs{pool="a",reason="starting"} 1x40', 'berth_queue_to_start_seconds_count{pool="a"} 7x40'],
    ],
    quiet: [
      ['berth_waiting_jobs{pool="a",reason="no-room"} 2x40', 'berth_queue_to_start_seconds_count{pool="a"} 0+1x40'],
      ['berth_waiting_jobs{pool="a",reason="max-runners"} 2x40'],
    ],
  },
  BerthSlowStarts: {
    labels: { pool: "a" },
    fires: [buckets(5)],
    quiet: [buckets(19)],
  },
  BerthJobsLost: {
    labels: { pool: "a" },
    fires: [['berth_outcomes_total{pool="a",outcome="lost"} 0x35 1x5']],
    quiet: [
      ['berth_outcomes_total{pool="a",outcome="lost"} 0x10 1x30'],
      ['berth_outcomes_total{pool="a",outcome="done"} 0+1x40'],
    ],
  },
  BerthGitHubRateLimited: {
    fires: [["berth_github_rate_limits_total{} 0x35 1x5"]],
    quiet: [["berth_github_rate_limits_total{} 3x40"]],
  },
  BerthProblem: {
    labels: { topic: "Config" },
    fires: [['berth_problems{topic="Config"} 1x40']],
    quiet: [['berth_problems{topic="Config"} _x30 1x10'], ['berth_problems{pool="a",topic="GitHub"} 1x40']],
  },
};

/** Twenty starts a minute, of which `quick` take at most 5 minutes. */
function buckets(quick: number): string[] {
  return Object.entries({ 300: quick, 600: 20, "+Inf": 20 }).map(
    ([le, step]) => `berth_queue_to_start_seconds_bucket{pool="a",le="${le}"} 0+${step}x40`,
  );
}

test("promtool accepts the alerts, and each fires when it should and only then", async ({ skip }) => {
  skip(!existsSync(PROMTOOL) && !process.env.CI, "promtool is missing: run test/lab/toolchain as root");
  await run(PROMTOOL, ["check", "rules", rulesFile]);
  const tests = rules.flatMap(({ alert, labels: { severity } }) => {
    const { labels, fires, quiet } = CASES[alert];
    const firing = Object.entries({ ...labels, namespace: "berth", severity }).map(([key, text]) => `${key}="${text}"`);
    return [...fires, ...quiet].map((lines) => ({
      name: `${alert}: ${lines.join(", ")}`,
      interval: "1m",
      input_series: lines.map((line) => ({
        series: line.split(" ")[0].replace("{", '{namespace="berth",pod="berth-coordinator-1",'),
        values: line.slice(line.indexOf(" ") + 1),
      })),
      promql_expr_test: [
        {
          expr: `sum without (alertname, alertstate) (ALERTS{alertname="${alert}", alertstate="firing"})`,
          eval_time: "40m",
          exp_samples: fires.includes(lines) ? [{ labels: `{${firing.join(",")}}`, value: 1 }] : [],
        },
      ],
    }));
  });
  expect(await run(PROMTOOL, ["test", "rules", write("tests.yaml", { rule_files: [rulesFile], tests })])).toContain(
    "SUCCESS",
  );
});

describe("a real Prometheus that scrapes the coordinators", () => {
  let sim: Sim;
  let address: string;
  let stopPrometheus: (() => Promise<unknown>) | undefined;

  async function api(path: string, parameters = {}) {
    const answer: any = await (
      await fetch(`http://${address}/api/v1/${path}?${new URLSearchParams(parameters)}`)
    ).json();
    if (answer.status !== "success") throw new Error(answer.error);
    return answer.data;
  }
  const values = async (query: string) => (await api("query", { query })).result.map(({ value }) => Number(value[1]));
  const reaches = (query: string) => until(query, async () => (await values(query)).length > 0);

  beforeAll(async () => {
    sim = await Sim.start({ nodes: nodes(2) });
    const huge = { runner: { resources: { requests: { cpu: 100 } } } };
    await sim.install({
      pools: { linux: { maxRunners: 10 }, huge, old: { runner: { image: "lab.test/runner:old" } } },
    });
    await sim.ready();
    await until("both replicas run", async () =>
      (await sim.release.ownPods("coordinator")).every(({ status }) => status.phase === "Running"),
    );

    // The targets and labels that the Prometheus Operator would make of the PodMonitor.
    const [{ port, path }] = PodMonitor.spec.podMetricsEndpoints;
    const selector = Object.entries(PodMonitor.spec.selector.matchLabels).map((pair) => pair.join("="));
    const pods = await sim.admin.kubectl(
      "get",
      "pods",
      "-n",
      PodMonitor.metadata.namespace,
      "-l",
      selector.join(),
      "-o",
      "json",
    );
    const static_configs = JSON.parse(pods).items.map(({ metadata: { name, namespace }, spec }) => ({
      targets: [
        `${sim.programs.address(name)}:${spec.containers[0].ports.find((each) => each.name === port).containerPort}`,
      ],
      labels: { namespace, pod: name },
    }));
    const config = write("prometheus.yaml", {
      global: { scrape_interval: "500ms", evaluation_interval: "500ms" },
      rule_files: [rulesFile],
      scrape_configs: [{ job_name: "berth", metrics_path: path, static_configs }],
    });
    address = `${sim.programs.address("prometheus")}:9090`;
    const prometheus = spawn(
      join(ROOT, ".toolchain/checks/bin/prometheus"),
      [`--config.file=${config}`, `--web.listen-address=${address}`, `--storage.tsdb.path=${folder}/data`],
      { stdio: "ignore" },
    );
    const exited = once(prometheus, "exit");
    stopPrometheus = () => (prometheus.kill(), exited);
    await reaches("count(berth_leader) == 2 and sum(berth_leader) == 1");

    sim.queue("linux", 4, 50);
    sim.queue("huge");
    await reaches('gha_completed_jobs_total{name="linux", job_result="succeeded"} == 4');
  });
  afterAll(() => Promise.all([stopPrometheus?.(), sim?.stop()]));

  test("answers every query of the dashboard with numbers", async () => {
    const { panels, templating } = dashboardOf(ConfigMap);
    const variables = { __rate_interval: "10m", __range: "10m" };
    for (const { name, allValue, query } of templating.list) variables[name] = allValue ?? query;
    const fill = (text: string) => text.replaceAll(/\$(\w+)/g, (_, name) => variables[name]);
    for (const { title, targets } of panels)
      for (const { expr } of targets) expect.soft((await values(fill(expr))).some(Number.isFinite), title).toBe(true);

    const [, series, label] = /^label_values\((.*), (\w+)\)$/.exec(templating.list.at(-1).query) ?? [];
    expect(await api(`label/${label}/values`, { "match[]": fill(series) })).toEqual(["huge", "linux", "old"]);
  });

  test("counts waits by reason, and splits the whole of each wait into phases", async () => {
    await reaches('berth_waiting_jobs{pool="huge", reason="no-room"} == 1');
    expect(await values('berth_queue_to_start_seconds_count{pool="linux"}')).toEqual([4]);
    const [whole] = await values('berth_queue_to_start_seconds_sum{pool="linux"} > 0');
    expect((await values('sum(berth_start_phase_seconds_sum{pool="linux"})'))[0]).toBeCloseTo(whole);
    expect(await values('sum(berth_room{resource="cpu"})')).toEqual([expect.closeTo(16)]);
  });

  test("raises alerts for an outdated runner, a stuck job, a lost job and a rate limit", async () => {
    sim.github.faults.limit("generateJit");
    sim.queue("old");
    const [job] = sim.queue("linux", 1, 3_600_000);
    await reaches('gha_running_jobs{name="linux"} == 1 and gha_busy_runners == 1');
    await sim.kubelets.removeNode(sim.podOf(job).spec.nodeName);
    const alerts = async () =>
      (await api("alerts")).alerts.map(({ labels }) => `${labels.alertname} ${labels.pool ?? ""}`);
    await expect
      .poll(alerts, { timeout: 90_000, interval: 250 })
      .toEqual(
        expect.arrayContaining([
          "BerthRunnersFailing old",
          "BerthJobsStuck huge",
          "BerthJobsLost linux",
          "BerthGitHubRateLimited ",
        ]),
      );
    expect((await alerts()).join()).not.toMatch(/NoLeader|LinkDown|PollStale/);
  });

  test("the docs name every metric and alert, and the alerts use only metrics that exist", async () => {
    const exposed = await (await sim.get(PORT.health, "/metrics")).text();
    const metrics = [...exposed.matchAll(/^# TYPE (\w+)/gm)].map(([, name]) => name);
    const docs = readFileSync(join(ROOT, "docs/monitoring.md"), "utf8");
    expect([...metrics, ...rules.map(({ alert }) => alert)].filter((name) => !docs.includes(`\`${name}\``))).toEqual(
      [],
    );
    const used = rules
      .flatMap(({ expr }) => expr.match(/berth_\w+/g))
      .map((name) => name.replace(/_(count|bucket)$/, ""));
    expect(metrics).toEqual(expect.arrayContaining(used));
  });
});
