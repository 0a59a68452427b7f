import type { V1ConfigMap } from "@kubernetes/client-node";
import PQueue from "p-queue";
import { messageOf } from "../shared/runtime/errors.ts";
import { hasStatus } from "../shared/kube/client.ts";
import { paths } from "../shared/kube/paths.ts";
import { watchOne } from "../shared/kube/watch.ts";
import { persist } from "../shared/runtime/retry.ts";
import type { Reach } from "./github/connections.ts";
import type { JobRef } from "./pools/jobs.ts";
import type { Term } from "./term.ts";

/** A scale set that we have met. It is enough to delete the set after its pool has left the values. */
export interface SetRecord extends Reach {
  name: string;
  runnerGroup?: string;
  /** Something else was serving it. */
  foreign?: boolean;
  id?: number;
  /** Lets the next leader close a session that a crash left open. */
  sessionId?: string;
}

/** A job that was lost to infrastructure, and waits for its run to complete. */
export interface RerunIntent {
  set: string;
  runner: string;
  lostAt: number;
  job?: JobRef;
}

/** The ConfigMap's keys. Later releases must read what earlier ones wrote. */
export const LEDGER_KEY = {
  sets: "sets.json",
  reruns: "reruns.json",
  config: "last-good.yaml",
  drain: "drain",
} as const;

export const setsIn = (ledger: V1ConfigMap | undefined): Record<string, SetRecord> =>
  JSON.parse(ledger?.data?.[LEDGER_KEY.sets] ?? "{}");

/** The little that pods and GitHub cannot tell a new leader, in one ConfigMap. It holds no secret. */
export class Ledger {
  sets: Record<string, SetRecord> = {};
  reruns: RerunIntent[] = [];
  lastGoodConfig: string | undefined;
  /** Set from outside, by an uninstall: treat every pool as removed. */
  draining = false;
  readonly #term: Term;
  readonly #queue = new PQueue({ concurrency: 1 });
  #written = "";

  private constructor(term: Term) {
    this.#term = term;
  }

  static async open(term: Term): Promise<Ledger> {
    const ledger = new Ledger(term);
    let loaded = false;
    await watchOne<V1ConfigMap>(term, paths.configMaps(term.release.namespace), term.names.ledger, (stored) => {
      if (!loaded) {
        ledger.sets = setsIn(stored);
        ledger.reruns = JSON.parse(stored?.data?.[LEDGER_KEY.reruns] ?? "[]");
        ledger.lastGoodConfig = stored?.data?.[LEDGER_KEY.config];
      }
      if (stored) ledger.draining = Boolean(stored.data?.[LEDGER_KEY.drain]);
      else if (!ledger.draining) {
        ledger.#written = "";
        ledger.saveSoon();
      }
      term.wake();
    });
    loaded = true;
    return ledger;
  }

  keepConfig(text: string): void {
    this.lastGoodConfig = text;
    this.saveSoon();
  }

  saveSoon(): void {
    this.save().catch(() => {});
  }

  /** Resolves once the present state is stored. Calls that overlap share a write. */
  save(): Promise<void> {
    const { signal, log } = this.#term;
    const onError = (error: Error) => log.warn(`cannot store the ledger, and will try again: ${messageOf(error)}`);
    return this.#queue.add(() => persist(() => this.#write(), { signal, onError }));
  }

  async #write(): Promise<void> {
    const { kube, release, names, owners } = this.#term;
    const data = {
      [LEDGER_KEY.sets]: JSON.stringify(this.sets),
      [LEDGER_KEY.reruns]: JSON.stringify(this.reruns),
      [LEDGER_KEY.config]: this.lastGoodConfig ?? "",
    };
    const text = JSON.stringify(data);
    if (text === this.#written) return;
    await kube.patch(paths.configMaps(release.namespace, names.ledger), { data }).catch((error: unknown) => {
      if (!hasStatus(error, 404)) throw error;
      const metadata = { name: names.ledger, ownerReferences: owners.own };
      return kube.create(paths.configMaps(release.namespace), { metadata, data });
    });
    this.#written = text;
  }
}
