import type { V1ConfigMap, V1OwnerReference } from "@kubernetes/client-node";
import PQueue from "p-queue";
import { hasStatus } from "../../shared/kube/client.ts";
import { paths } from "../../shared/kube/paths.ts";
import { type Context, watchOne } from "../../shared/kube/watch.ts";
import { LEDGER_KEY, type RerunIntent, type ScaleSetRecord, scaleSetsIn } from "../../shared/protocol/ledger.ts";
import { messageOf } from "../../shared/runtime/errors.ts";
import { persist } from "../../shared/runtime/retry.ts";

interface Parts extends Context {
  namespace: string;
  name: string;
  anchors: { ownersIn(namespace: string): V1OwnerReference[] };
  wake: () => void;
}

/**
 * What pods and GitHub cannot tell a new leader, in one ConfigMap that holds no secret. It is read once. From then on
 * the leader's memory is the truth, and only the drain flag is set from outside.
 */
export class Ledger {
  readonly #parts: Parts;
  readonly #queue = new PQueue({ concurrency: 1 });
  readonly #scaleSets: Map<string, ScaleSetRecord>;
  #reruns: readonly RerunIntent[];
  #lastGoodValues: string | undefined;
  #draining: boolean;
  #written = "";
  #deletions = 0;

  private constructor(parts: Parts, stored: V1ConfigMap | undefined) {
    this.#parts = parts;
    this.#scaleSets = new Map(Object.entries(scaleSetsIn(stored)));
    this.#reruns = JSON.parse(stored?.data?.[LEDGER_KEY.reruns] ?? "[]");
    this.#lastGoodValues = stored?.data?.[LEDGER_KEY.config];
    this.#draining = Boolean(stored?.data?.[LEDGER_KEY.drain]);
  }

  /** Throws if the stored ledger is not JSON: to go on would overwrite the record of which scale sets are ours. */
  static async open(parts: Parts): Promise<Ledger> {
    let first: V1ConfigMap | undefined;
    let ledger: Ledger | undefined;
    await watchOne<V1ConfigMap>(parts, paths.configMaps(parts.namespace), parts.name, (stored) => {
      if (ledger) ledger.#observe(stored);
      else first = stored;
    });
    try {
      ledger = new Ledger(parts, first);
    } catch (cause) {
      throw new Error(`the ConfigMap ${parts.name} is damaged; mend or delete it`, { cause });
    }
    return ledger;
  }

  /** By pool key. */
  get scaleSets(): ReadonlyMap<string, ScaleSetRecord> {
    return this.#scaleSets;
  }

  get reruns(): readonly RerunIntent[] {
    return this.#reruns;
  }

  /** The text of the last values that passed the checks. */
  get lastGoodValues(): string | undefined {
    return this.#lastGoodValues;
  }

  /** An uninstall or `berth drain` has asked that every pool be treated as removed. */
  get draining(): boolean {
    return this.#draining;
  }

  /** Resolves once the record is stored. */
  recordScaleSet(poolKey: string, record: ScaleSetRecord): Promise<void> {
    this.#scaleSets.set(poolKey, record);
    return this.#save();
  }

  forgetScaleSet(poolKey: string): Promise<void> {
    this.#scaleSets.delete(poolKey);
    return this.#save();
  }

  recordReruns(intents: readonly RerunIntent[]): void {
    this.#reruns = intents;
    this.#saveSoon();
  }

  recordGoodValues(text: string): void {
    this.#lastGoodValues = text;
    this.#saveSoon();
  }

  #observe(stored: V1ConfigMap | undefined): void {
    if (stored) {
      this.#draining = Boolean(stored.data?.[LEDGER_KEY.drain]);
    } else if (!this.#draining) {
      // Something other than an uninstall has deleted the ConfigMap, so it is written again.
      this.#written = "";
      this.#deletions++;
      this.#saveSoon();
    }
    this.#parts.wake();
  }

  #saveSoon(): void {
    this.#save().catch(() => {});
  }

  /** Tries until the present state is stored, or the term ends. Calls that overlap share a write. */
  #save(): Promise<void> {
    const { signal, log } = this.#parts;
    const onError = (error: Error) => log.warn(`cannot store the ledger, and will try again: ${messageOf(error)}`);
    return this.#queue.add(() => persist(() => this.#write(), { signal, onError }));
  }

  async #write(): Promise<void> {
    const { kube, namespace, name, anchors } = this.#parts;
    const data = {
      [LEDGER_KEY.scaleSets]: JSON.stringify(Object.fromEntries(this.#scaleSets)),
      [LEDGER_KEY.reruns]: JSON.stringify(this.#reruns),
      [LEDGER_KEY.config]: this.#lastGoodValues ?? "",
    };
    const text = JSON.stringify(data);
    if (text === this.#written) return;
    const deletions = this.#deletions;
    try {
      await kube.patch(paths.configMaps(namespace, name), { data });
    } catch (error) {
      if (!hasStatus(error, 404)) throw error;
      const metadata = { name, ownerReferences: anchors.ownersIn(namespace) };
      await kube.create(paths.configMaps(namespace), { metadata, data });
    }
    // Our watch can show the ConfigMap deleted again before the answer to this write has come.
    if (deletions === this.#deletions) this.#written = text;
  }
}
