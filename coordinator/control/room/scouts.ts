import type { V1Pod } from "@kubernetes/client-node";
import PQueue from "p-queue";
import { messageOf } from "../../../shared/runtime/errors.ts";
import { paths } from "../../../shared/kube/paths.ts";
import { ANNOTATION } from "../../../shared/pods/labels.ts";
import { merge } from "../../../shared/runtime/merge.ts";
import { MINUTE, SECOND } from "../../../shared/runtime/time.ts";
import { newId } from "../../model/berth.ts";
import type { Book, Scout } from "../../state/berths.ts";
import type { Term } from "../../term.ts";
import { planScouts, type ScoutSituation } from "../../decide/scouts.ts";

const PAUSE_AFTER_REFUSAL = 10 * SECOND;

/** Makes and removes scouts. Its own short queue keeps a burst of them from delaying other calls. */
export class ScoutKeeper {
  readonly #term: Term;
  readonly #book: Book;
  readonly #queue = new PQueue({ concurrency: 8 });
  readonly #pausedUntil = new Map<string, number>();

  constructor(term: Term, book: Book) {
    this.#term = term;
    this.#book = book;
  }

  /** `template` is unset for a pool that is gone or cannot run. */
  keep(
    set: string,
    pool: string,
    template: V1Pod | undefined,
    scouts: Scout[],
    situation: Omit<ScoutSituation, "revision">,
  ): void {
    const { now } = situation;
    const revision = template?.metadata?.annotations?.[ANNOTATION.revision];
    const { create, remove } = planScouts(scouts, { ...situation, revision });
    for (const scout of scouts)
      if (!scout.pod && now - (scout.createdAt ?? now) > 2 * MINUTE) this.#book.scouts.delete(scout.name);
    for (const scout of remove) this.remove(scout);
    if (situation.wanted === 0) this.#term.problems.clear({ topic: "Scouts", set });
    if (!template || !revision || now < (this.#pausedUntil.get(set) ?? 0)) return;
    for (let made = 0; made < create; made++) {
      const scout = { name: `scout-${newId(pool)}`, set, revision, madeAt: now };
      this.#book.scouts.set(scout.name, scout);
      void this.#queue.add(() => this.#create(scout, pool, template));
    }
  }

  async #create(scout: Scout, pool: string, template: V1Pod): Promise<void> {
    const { name, set } = scout;
    const { kube, release, problems, clock, signal } = this.#term;
    const subject = { topic: "Scouts", pool, set } as const;
    if (clock() < (this.#pausedUntil.get(set) ?? 0)) return void this.#book.scouts.delete(name);
    try {
      await kube.create(paths.pods(release.jobNamespace), merge(template, { metadata: { name } }));
      scout.createdAt = clock();
      problems.clear(subject);
    } catch (error) {
      this.#book.scouts.delete(name);
      this.#pausedUntil.set(set, clock() + PAUSE_AFTER_REFUSAL);
      const cause = messageOf(error).replace(` "${name}"`, "");
      if (!signal.aborted)
        problems.raise(subject, `autoscalers cannot see the pool's demand, as scouts are refused: ${cause}`);
    }
  }

  /** One that has landed goes ahead in the queue, since a berth may wait for its room. */
  remove(scout: Scout): void {
    const { kube, release } = this.#term;
    scout.leaving = true;
    this.#queue
      .add(() => kube.remove(paths.pods(release.jobNamespace, scout.name), 0), { priority: scout.pod?.bound ? 1 : 0 })
      .catch(() => setTimeout(() => delete scout.leaving, SECOND).unref());
  }
}
