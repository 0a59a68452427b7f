// A release on the real nodes of the lab in $LAB, with a GitHub stand-in in this process. Run it through `cluster run`.
import { paths } from "../../shared/kube/paths.ts";
import { watch } from "../../shared/kube/watch.ts";
import { createLogger } from "../../shared/runtime/log.ts";
import { merge } from "../../shared/runtime/merge.ts";
import { Admin } from "./admin.ts";
import type { GitHub, GitHubOptions, Job, JobSpec } from "./github/index.ts";
import { BUSYBOX, LabRelease } from "./release.ts";
import { type Route, type RoutedGitHub, routeSchema, startGitHubBehind } from "./route.ts";
import { until } from "./until.ts";

export class Real {
  readonly admin: Admin;
  readonly github: GitHub;
  readonly route: RoutedGitHub;
  readonly release: LabRelease;
  /** The last version of every pod that the job namespace has had, by name. */
  readonly seen = new Map<string, any>();
  readonly observers = new Set<(pod: any) => void>();

  private constructor(admin: Admin, route: RoutedGitHub, name: string) {
    this.admin = admin;
    this.github = route.github;
    this.route = route;
    this.release = new LabRelease(admin, route.url, name, route.values);
  }

  /** `name` is the release's and its namespace's. Nothing is installed yet. $LAB_ROUTE is the default `route`. */
  static async start(name: string, { route, ...options }: GitHubOptions & { route?: Route } = {}): Promise<Real> {
    if (!process.env.LAB) throw new Error("This needs real nodes: run it through test/run or `test/lab/lab run`");
    const routed = await startGitHubBehind(route ?? routeSchema.parse(process.env.LAB_ROUTE), options);
    const real = new Real(new Admin(process.env.LAB), routed, name);
    const { kube, scope } = real.admin;
    const put = (pod: any) => {
      real.seen.set(pod.metadata.name, pod);
      for (const observer of real.observers) observer(pod);
    };
    await watch(
      { kube, log: createLogger("silent"), signal: scope.signal },
      paths.pods(real.release.jobNamespace),
      {},
      { put, drop() {} },
    );
    await real.release.prepare();
    for (const object of routed.objects) await real.admin.apply(merge<any>(object, { metadata: { namespace: name } }));
    return real;
  }

  /** Installs or upgrades, and waits for the pods. */
  async install(values: any): Promise<void> {
    await this.release.helm(
      { uninstall: { waitSeconds: 5 }, ...values, jobs: { idleSeconds: 1, ...values.jobs } },
      "--wait",
    );
  }

  /** Queues a job, and waits for its end. A string is a `run` step. */
  job(
    pool: string,
    steps: (string | NonNullable<JobSpec["steps"]>[number])[],
    spec: Partial<JobSpec> = {},
  ): Promise<Job> {
    return this.queue(pool, steps, spec).done;
  }

  queue(pool: string, steps: (string | NonNullable<JobSpec["steps"]>[number])[], spec: Partial<JobSpec> = {}): Job {
    return this.github.queue({
      labels: [pool],
      steps: steps.map((step) => (typeof step === "string" ? { run: step } : step)),
      ...spec,
    });
  }

  /** Waits for a whole line of a job's output. */
  async printed(job: Job, line: string): Promise<void> {
    await until(
      `the job prints ${line}`,
      () => job.steps.some(({ output }) => output.split("\n").includes(line)) || job.result,
    );
    if (job.result) throw new Error(`The job ended first:\n${job.log}`);
  }

  nodeOf(job: Job): string {
    return this.seen.get(job.runnerName ?? "").spec.nodeName;
  }

  /** Waits until no pod, claim, Secret or registration of a job remains. */
  async quiet(): Promise<void> {
    const left = () => this.admin.kubectl("get", "pods,pvc,secrets", "-n", this.release.jobNamespace, "-o", "name");
    await until("nothing of any job remains", async () => this.github.runners.length === 0 && (await left()) === "");
  }

  /** `kill -9` of the main process of one of our own pods, from its node's side. */
  async kill(pod: any): Promise<void> {
    const id = pod.status.containerStatuses[0].containerID.replace("containerd://", "");
    await this.admin.cluster("ctr", pod.spec.nodeName, "tasks", "kill", "-s", "SIGKILL", id);
  }

  async leaderPod(): Promise<any> {
    return this.admin.kube.get(paths.pods(this.release.namespace, await this.release.leader()));
  }

  /** The logs of the coordinators and agents. */
  logs(): Promise<string> {
    return this.admin.kubectl(
      "logs",
      "-n",
      this.release.namespace,
      "-l",
      "app.kubernetes.io/name=berth",
      "--tail=-1",
      "--prefix",
    );
  }

  /** A pod of someone else's in the default namespace, with the requests given. */
  async neighbour(name: string, node: string, requests: Record<string, string>): Promise<void> {
    const spec = {
      nodeSelector: { "kubernetes.io/hostname": node },
      terminationGracePeriodSeconds: 1,
      containers: [{ name: "c", image: BUSYBOX, resources: { requests } }],
    };
    await this.admin.kube.create(paths.pods("default"), { metadata: { name, labels: { neighbour: "true" } }, spec });
  }

  async stop(): Promise<void> {
    const { admin, release } = this;
    await admin.helm(["uninstall", release.name, "-n", release.namespace, "--ignore-not-found"]);
    await admin.kubectl("delete", "pods", "-l", "neighbour=true", "--wait=false");
    await admin.kubectl("delete", "namespace", release.namespace, "--wait=false");
    admin.scope.abort();
    await this.route.close();
  }
}
