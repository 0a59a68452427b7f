// One Helm release of Berth in a lab, as a user would handle it.
import { paths } from "../../shared/kube/paths.ts";
import { merge } from "../../shared/runtime/merge.ts";
import { type Admin, CHART } from "./admin.ts";
import { LAB_TOKEN } from "./github/index.ts";

export const RUNNER_IMAGE = "lab.test/runner:1";
export const BUSYBOX = "lab.test/busybox:1";

/** The lab's images and GitHub, under the given values. A pool with no image gets the runner stand-in. */
export function labValues(githubUrl: string, given: any): any {
  const values = merge<any>(
    {
      github: { url: `${githubUrl}/acme`, secretName: "berth-github" },
      coordinator: { image: "lab.test/berth-coordinator:dev" },
      agent: { image: "lab.test/berth-agent:dev" },
      scouts: { image: BUSYBOX },
    },
    given,
  );
  const hasImage = (pool: any) =>
    pool?.runner?.template?.spec?.containers?.some(({ name, image }: any) => name === "runner" && image);
  const pools = Object.entries<any>(values.pools ?? {}).filter(([, pool]) => pool !== null);
  return {
    ...values,
    pools: Object.fromEntries(
      pools.map(([name, pool]) => [
        name,
        hasImage(pool) ? pool : merge<any>({ runner: { image: RUNNER_IMAGE } }, pool),
      ]),
    ),
  };
}

export class LabRelease {
  readonly admin: Admin;
  readonly name: string;
  readonly namespace: string;
  readonly jobNamespace: string;
  readonly #githubUrl: string;
  readonly #baseValues: object;

  /** `baseValues` lie under the values of every install. */
  constructor(admin: Admin, githubUrl: string, name = "berth", baseValues = {}) {
    this.admin = admin;
    this.name = name;
    this.namespace = name;
    this.jobNamespace = `${name}-jobs`;
    this.#githubUrl = githubUrl;
    this.#baseValues = baseValues;
  }

  /** What a user makes first. The namespace enforces the level that our own pods must pass. */
  async prepare(): Promise<void> {
    const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
    await this.admin.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: this.namespace, labels } });
    await this.setSecret("berth-github", { github_token: LAB_TOKEN });
  }

  async setSecret(name: string, texts: Record<string, string>): Promise<void> {
    const data = Object.fromEntries(
      Object.entries(texts).map(([key, text]) => [key, Buffer.from(text).toString("base64")]),
    );
    await this.admin.apply({ apiVersion: "v1", kind: "Secret", metadata: { name, namespace: this.namespace }, data });
  }

  /** Installs or upgrades. */
  helm(values: object, ...flags: string[]): Promise<string> {
    return this.#withValues(["upgrade", "--install", ...flags], values);
  }

  template(values: object, ...flags: string[]): Promise<string> {
    return this.#withValues(["template", ...flags], values);
  }

  uninstall(): Promise<string> {
    return this.admin.helm(["uninstall", this.name, "-n", this.namespace]);
  }

  /** The pods of the job namespace that have one of the roles, or all of them. */
  pods(...roles: string[]): Promise<any[]> {
    const labelSelector = roles.length > 0 ? `berth.dev/role in (${roles.join(",")})` : undefined;
    return this.admin.kube.list(paths.pods(this.jobNamespace), { labelSelector });
  }

  pod(name: string | undefined): Promise<any> {
    return this.admin.kube.get(paths.pods(this.jobNamespace, name ?? "none"));
  }

  ownPods(component: "coordinator" | "agent"): Promise<any[]> {
    return this.admin.kube.list(paths.pods(this.namespace), {
      labelSelector: `app.kubernetes.io/component=${component}`,
    });
  }

  async leader(): Promise<string> {
    return (await this.admin.kube.get<any>(paths.leases(this.namespace, `${this.name}-coordinator`))).spec
      .holderIdentity;
  }

  #withValues(command: string[], values: object): Promise<string> {
    const input = JSON.stringify(labValues(this.#githubUrl, merge(this.#baseValues, values)));
    return this.admin.helm([...command, this.name, CHART, "-n", this.namespace, "-f", "-"], input);
  }
}
