// An unmodified actions-runner-controller, installed from its own charts.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { paths } from "../../../shared/kube/paths.ts";
import { merge } from "../../../shared/runtime/merge.ts";
import type { Admin } from "../../lab/admin.ts";
import type { GitHub } from "../../lab/github/index.ts";
import { RUNNER_IMAGE } from "../../lab/release.ts";
import { until } from "../../lab/until.ts";

const CONTROLLER_CHART = "charts/gha-runner-scale-set-controller";
const SCALE_SET_CHART = "charts/gha-runner-scale-set";
export const ARC_PARTS = ["bin/manager", "bin/ghalistener", CONTROLLER_CHART, SCALE_SET_CHART];

/** Its image holds the two programs of `bin` at the root. */
export const ARC_IMAGE = { repository: "lab.test/arc", tag: "given" };

/** The controller chart's `flags`. Tuned, none of its rate limits is reached. */
export const ARC_FLAGS: Record<"arc" | "arc-tuned", object> = {
  arc: {},
  "arc-tuned": {
    runnerMaxConcurrentReconciles: 200,
    k8sClientRateLimiterQPS: 5000,
    k8sClientRateLimiterBurst: 10_000,
    rateLimiter: { name: "typed_rate_limiter" },
    logLevel: "error",
  },
};

export interface ArcRelease {
  /** The prebuilt ARC. */
  directory: string;
  /** The `runs-on` label, and the namespace of the runners. */
  name: string;
  flags: object;
  /**
   * How many scale sets share the label, each with a token of its own. ARC's GitHub client makes one call at a time for
   * each token and namespace, so no flag lets one scale set's JIT calls overlap.
   */
  shards?: number;
  /** Values of the controller's chart and of the scale set's, besides the lab's own. */
  controller?: object;
  scaleSet?: object;
}

export const arcVersion = (directory: string): string =>
  parse(readFileSync(join(directory, CONTROLLER_CHART, "Chart.yaml"), "utf8")).appVersion;

/** Resolves once its listeners poll. The controller watches only its own runners, so that releases can coexist. */
export async function installArc(admin: Admin, github: GitHub, release: ArcRelease): Promise<void> {
  const { directory, name, flags, shards = 1 } = release;
  const system = `${name}-system`;
  const install = (called: string, chart: string, namespace: string, values: object) =>
    admin.helm(
      ["install", called, join(directory, chart), "-n", namespace, "--create-namespace", "-f", "-"],
      JSON.stringify(values),
    );
  await admin.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name } });
  await install(name, CONTROLLER_CHART, system, {
    image: ARC_IMAGE,
    flags: { ...flags, watchSingleNamespace: name },
    ...release.controller,
  });
  const runner = { name: "runner", image: RUNNER_IMAGE, command: ["/home/runner/run.sh"] };
  const values = {
    githubConfigUrl: `${github.url}/acme`,
    controllerServiceAccount: { namespace: system, name: `${name}-gha-rs-controller` },
    template: { spec: { containers: [runner] } },
  };
  const sets = Array.from({ length: shards }, (_, index) => (index === 0 ? name : `${name}-${index}`));
  for (const set of sets) {
    const own = {
      githubConfigSecret: { github_token: github.addPat().token },
      scaleSetLabels: set === name ? [] : [name],
    };
    await install(set, SCALE_SET_CHART, name, merge<any>(values, own, release.scaleSet));
  }
  await until(`the listeners of ${name} poll`, () => sets.every((set) => github.scaleSet(set).session?.polls.size));
}

/** Whether nothing of any job remains. */
export async function arcIsQuiet({ kube }: Admin, name: string): Promise<boolean> {
  const kinds = [paths.pods(name), `/apis/actions.github.com/v1alpha1/namespaces/${name}/ephemeralrunners`];
  return (await Promise.all(kinds.map((path) => kube.list(path, { limit: 1 })))).flat().length === 0;
}
