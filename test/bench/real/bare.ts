// Pods and runners with no controller behind them: the floors, and the way to run another container hook.
import { addressOf } from "../../../shared/github/address.ts";
import { Connection } from "../../../shared/github/connection.ts";
import { registerRunner } from "../../../shared/github/runners.ts";
import { createScaleSet } from "../../../shared/github/scale-sets.ts";
import { acknowledge, openSession, poll } from "../../../shared/github/sessions.ts";
import { paths } from "../../../shared/kube/paths.ts";
import { watch } from "../../../shared/kube/watch.ts";
import { createLogger } from "../../../shared/runtime/log.ts";
import { merge } from "../../../shared/runtime/merge.ts";
import { MINUTE, pause } from "../../../shared/runtime/time.ts";
import type { Job, JobSpec } from "../../lab/github/index.ts";
import type { Real } from "../../lab/real.ts";
import { RUNNER_IMAGE } from "../../lab/release.ts";
import { until } from "../../lab/until.ts";
import { ended, JOB_IMAGE } from "./lab.ts";

/** The namespace, the scale set, and a service account that may do anything in that namespace. */
export const BARE = "bare";

export const JOB_CONTAINER = { name: "job", image: JOB_IMAGE, command: ["tail", "-f", "/dev/null"] };

export class Bare {
  readonly #real: Real;
  readonly #github: Connection;
  readonly #scaleSetId: number;
  readonly #reachedAt = new Map<string, number>();
  #made = 0;

  private constructor(real: Real, github: Connection, scaleSetId: number) {
    this.#real = real;
    this.#github = github;
    this.#scaleSetId = scaleSetId;
  }

  static async start(real: Real): Promise<Bare> {
    const { admin } = real;
    const { signal } = admin.scope;
    await admin.kubectl("create", "namespace", BARE);
    await admin.kubectl("create", "serviceaccount", BARE, "-n", BARE);
    await admin.kubectl(
      "create",
      "rolebinding",
      BARE,
      "-n",
      BARE,
      "--clusterrole=edit",
      `--serviceaccount=${BARE}:${BARE}`,
    );
    const github = new Connection(
      addressOf(`${real.github.url}/acme`),
      { kind: "token", secretName: BARE, token: real.github.token },
      { httpProxy: "", httpsProxy: "", noProxy: "" },
      { clock: Date.now, signal, onCall() {} },
    );
    const { id } = await createScaleSet(github, 1, BARE, [BARE]);
    const session = await openSession(github, id, BARE);
    // GitHub assigns jobs only to a scale set that polls.
    void (async () => {
      for (let after = 0; ; ) {
        const envelope = await poll(github, session, { after, capacity: 1, signal });
        if (!envelope) continue;
        after = envelope.messageId;
        await acknowledge(github, session, after);
      }
    })();
    const bare = new Bare(real, github, id);
    const put = ({ metadata, status }: any) => {
      const hasEnded = status.containerStatuses?.every(({ state }: any) => state.terminated);
      const isReady = status.conditions?.some(({ type, status }: any) => type === "Ready" && status === "True");
      for (const mark of [isReady && "ready", hasEnded && "ended"]) {
        const key = `${metadata.name} ${mark}`;
        if (mark && !bare.#reachedAt.has(key)) bare.#reachedAt.set(key, performance.now());
      }
    };
    await watch({ kube: admin.kube, log: createLogger("silent"), signal }, paths.pods(BARE), {}, { put, drop() {} });
    return bare;
  }

  /** Queues a job, and registers a runner for it. `begunAt` is just before the JIT call. */
  async assigned(work: Omit<JobSpec, "labels">) {
    const job = this.#real.github.queue({ labels: [BARE], ...work });
    await until("GitHub assigns the job", () => job.assignedAt);
    const name = `runner-${this.#made++}`;
    const begunAt = Date.now();
    const { jitConfig } = await registerRunner(this.#github, { scaleSetId: this.#scaleSetId, name });
    return { job, name, jitConfig, begunAt };
  }

  /** Runs a job on a runner pod of its own. */
  async job(work: Omit<JobSpec, "labels">, spec: object = {}): Promise<{ job: Job; begunAt: number }> {
    const { job, name, jitConfig, begunAt } = await this.assigned(work);
    const env = [{ name: "ACTIONS_RUNNER_INPUT_JITCONFIG", value: jitConfig }];
    const runner = { name: "runner", image: RUNNER_IMAGE, command: ["/home/runner/run.sh"], env };
    await this.#create(name, merge<any>({ containers: [runner] }, spec));
    await ended(job).finally(() => this.#clear());
    return { job, begunAt };
  }

  /** From the creation of a pod that names its node, as a workflow pod does, until it is reported as ready or ended. */
  async podMs(containers: object[], mark: "ready" | "ended"): Promise<number> {
    const name = `pod-${this.#made++}`;
    const begunAt = performance.now();
    await this.#create(name, { nodeName: "n1", containers });
    const reachedAt = await until(`the bare pod is ${mark}`, () => this.#reachedAt.get(`${name} ${mark}`), MINUTE);
    await this.#clear();
    return reachedAt - begunAt;
  }

  #create(name: string, spec: object): Promise<unknown> {
    const usual = { restartPolicy: "Never", serviceAccountName: BARE, automountServiceAccountToken: false };
    return this.#real.admin.kube.create(paths.pods(BARE), { metadata: { name }, spec: { ...usual, ...spec } });
  }

  #clear(): Promise<void> {
    return this.#real.admin.kube.remove(paths.pods(BARE), 1);
  }
}

/** The kubelet looks at its containers once a second. This keeps a side's turns from always meeting one phase of that. */
export const outOfPhase = (): Promise<void> => pause(Math.random() * 1000);
