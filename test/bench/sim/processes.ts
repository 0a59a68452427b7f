// Runs the program of a pod on a simulated node as a process of this machine.
import { spawn } from "node:child_process";
import { closeSync, mkdirSync, openSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { SERVICE_ACCOUNT_DIR } from "../../../shared/kube/access.ts";
import { paths } from "../../../shared/kube/paths.ts";
import type { Admin } from "../../lab/admin.ts";
import type { Exit, Program } from "../../lab/sim/kubelet.ts";

/** What a kubelet would give the pod's first container. */
export interface Sandbox {
  /** Holds the service account and the Secret volumes, each under its mount path. */
  root: string;
  command: string[];
  args: string[];
  env: Record<string, string>;
}

export class Processes {
  /** The name of each running process's container, by process id. */
  readonly running = new Map<number, string>();
  readonly #admin: Admin;

  constructor(admin: Admin) {
    this.#admin = admin;
  }

  async sandbox(pod: any): Promise<Sandbox> {
    const { kube, access, directory } = this.#admin;
    const { metadata, spec } = pod;
    const [{ command = [], args = [], env: variables = [], volumeMounts = [] }] = spec.containers;
    const root = join(directory, "pods", metadata.uid);
    const put = (folder: string, name: string, content: string | Buffer) => {
      mkdirSync(join(root, folder), { recursive: true });
      writeFileSync(join(root, folder, name), content);
    };
    put(SERVICE_ACCOUNT_DIR, "token", await this.#admin.token(pod));
    put(SERVICE_ACCOUNT_DIR, "ca.crt", access.tls.ca as Buffer);
    put(SERVICE_ACCOUNT_DIR, "namespace", metadata.namespace);
    for (const { name, mountPath } of volumeMounts) {
      const { secret } = spec.volumes.find((volume: any) => volume.name === name);
      const data = secret ? (await kube.get<any>(paths.secrets(metadata.namespace, secret.secretName))).data : {};
      for (const key in data) put(mountPath, key, Buffer.from(data[key], "base64"));
    }
    const { hostname, port } = new URL(access.server);
    const env: Sandbox["env"] = { KUBERNETES_SERVICE_HOST: hostname, KUBERNETES_SERVICE_PORT: port };
    for (const { name, value, valueFrom } of variables) {
      env[name] = value ?? valueFrom.fieldRef.fieldPath.split(".").reduce((from: any, key: string) => from[key], pod);
    }
    const expand = (word: string) => word.replace(/\$\((\w+)\)/g, (whole, name) => env[name] ?? whole);
    return { root, command, args: args.map(expand), env };
  }

  /** The process ends with this one at the latest. Its output goes to the lab's logs. */
  start(pod: any, words: string[], env: Sandbox["env"], signal: AbortSignal): Program {
    const [{ name }] = pod.spec.containers;
    const log = openSync(join(this.#admin.directory, "logs", `${name}.log`), "a");
    const child = spawn("setpriv", ["--pdeathsig", "KILL", ...words], {
      env: { PATH: process.env.PATH, ...env },
      stdio: ["ignore", log, log],
      signal,
      killSignal: "SIGKILL",
    });
    closeSync(log);
    this.running.set(child.pid as number, name);
    child.on("exit", () => this.running.delete(child.pid as number));
    const ended = new Promise<Exit>((resolve) => {
      child.on("error", ({ message }) => resolve({ code: 137, message }));
      child.on("exit", (code) => resolve({ code: code ?? 137 }));
    });
    return { ended, terminate: () => void child.kill() };
  }
}
