import { LEDGER_KEY, type RerunIntent, type ScaleSetRecord, scaleSetsIn } from "../../shared/protocol/ledger.ts";
import type { V1ConfigMap } from "@kubernetes/client-node";
import PQueue from "p-queue";
import { messageOf } from "../../shared/runtime/errors.ts";
import { hasStatus } from "../../shared/kube/client.ts";
import { paths } from "../../shared/kube/paths.ts";
import { watchOne } from "../../shared/kube/watch.ts";
import { persist } from "../../shared/runtime/retry.ts";
import type { Term } from "../term.ts";

/** The little that pods and GitHub cannot tell a new leader, in one ConfigMap. It holds no secret. */
export class Ledger {
  sets: Record<string, ScaleSetRecord> = {};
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
        ledger.sets = scaleSetsIn(stored);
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
      [LEDGER_KEY.scaleSets]: JSON.stringify(this.sets),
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
