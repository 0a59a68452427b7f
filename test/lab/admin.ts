// An administrator's hands on a lab cluster: the API, kubectl and helm.
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { parse } from "yaml";
import type { KubeAccess } from "../../shared/kube/access.ts";
import { Kube } from "../../shared/kube/client.ts";
import { childController } from "../../shared/runtime/abort.ts";

export const ROOT = join(import.meta.dirname, "../..");
export const CHART = join(ROOT, "deploy/helm/berth");
const CLUSTER = join(ROOT, "test/lab/cluster/cluster");
const PATH = `${join(ROOT, ".toolchain/main/bin")}:${process.env.PATH}`;

/** Runs a program of the toolchain, and returns its standard output. */
export async function run(file: string, args: string[], { input = "", env = {} } = {}): Promise<string> {
  const running = promisify(execFile)(file, args, { env: { ...process.env, PATH, ...env }, maxBuffer: 2 ** 28 });
  running.child.stdin?.on("error", () => {}).end(input);
  return (await running).stdout;
}

export class Admin {
  readonly directory: string;
  readonly access: KubeAccess;
  readonly kube: Kube;
  readonly scope = childController();

  /** `directory` is the state of a cluster that is up. */
  constructor(directory: string) {
    this.directory = directory;
    const { clusters, users } = parse(readFileSync(this.kubeconfig, "utf8"));
    const [{ cluster }] = clusters;
    const [{ user }] = users;
    const pem = (from: any, key: string) => Buffer.from(from[`${key}-data`], "base64");
    const tls = {
      ca: pem(cluster, "certificate-authority"),
      cert: pem(user, "client-certificate"),
      key: pem(user, "client-key"),
    };
    this.access = { server: cluster.server, tls, authorization: () => undefined };
    this.kube = new Kube(this.access, this.scope.signal);
  }

  /** A control plane with no nodes, which goes down with this process at the latest. */
  static async controlPlane(directory: string, env: Record<string, string> = {}): Promise<Admin> {
    // Simulated nodes send no heartbeats.
    const flags = "--node-monitor-grace-period=24h --node-startup-grace-period=24h";
    await run(CLUSTER, ["up", "0"], {
      env: { LAB: directory, LAB_OWNER: String(process.pid), LAB_CONTROLLER_FLAGS: flags, ...env },
    });
    return new Admin(directory);
  }

  get kubeconfig(): string {
    return join(this.directory, "admin.conf");
  }

  get env() {
    return { LAB: this.directory, KUBECONFIG: this.kubeconfig, KUBECACHEDIR: join(this.directory, "cache") };
  }

  cluster(...args: string[]): Promise<string> {
    return run(CLUSTER, args, { env: this.env });
  }

  kubectl(...args: string[]): Promise<string> {
    return run("kubectl", args, { env: this.env });
  }

  helm(args: string[], input = ""): Promise<string> {
    return run("helm", args, { env: this.env, input });
  }

  /** Objects are given as JSON, or as the text of manifests. */
  apply(...objects: (object | string)[]): Promise<string> {
    const input = objects
      .map((object) => (typeof object === "string" ? object : JSON.stringify(object)))
      .join("\n---\n");
    return run("kubectl", ["apply", "--server-side", "--force-conflicts", "-f", "-"], {
      env: this.env,
      input: `---\n${input}`,
    });
  }

  /** A token as the kubelet would project it into the pod. */
  async token(pod: any, audience?: string): Promise<string> {
    const { namespace, name, uid } = pod.metadata;
    const spec = {
      audiences: audience ? [audience] : [],
      expirationSeconds: 86_400,
      boundObjectRef: { apiVersion: "v1", kind: "Pod", name, uid },
    };
    const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${pod.spec.serviceAccountName}/token`;
    return (await this.kube.create<any>(path, { spec })).status.token;
  }

  accessWith(token: string, server = this.access.server): KubeAccess {
    return { server, tls: { ca: this.access.tls.ca }, authorization: () => `Bearer ${token}` };
  }
}
