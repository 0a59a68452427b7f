import type { V1Pod } from "@kubernetes/client-node";
import { paths } from "../../shared/kube/paths.ts";
import { watch } from "../../shared/kube/watch.ts";
import type { Advert } from "../../shared/protocol/messages.ts";
import { podRoom, type Room } from "../../shared/pods/room.ts";
import { ANCHORED, type PodView, viewOf } from "../../shared/pods/pod-view.ts";
import type { JobMessage } from "../../shared/github/wire.ts";
import { jobRef } from "../model/job.ts";
import type { Term } from "../term.ts";
import type { Berth } from "../model/berth.ts";

export interface Scout {
  name: string;
  set: string;
  revision: string;
  madeAt: number;
  createdAt?: number;
  /** Unset until our watch shows it. */
  pod?: PodView;
  landedAt?: number;
  /** What it holds, once it has landed. */
  room?: Room;
  leaving?: boolean;
}

/** Our berths and scouts: the pods that exist, and the ones that we have just asked for. */
export class Book {
  readonly berths = new Map<string, Berth>();
  readonly scouts = new Map<string, Scout>();
  /** Fences and ushers. */
  readonly aides = new Map<string, PodView>();
  readonly #term: Term;
  #placeholderLeftAt = Number.NEGATIVE_INFINITY;

  constructor(term: Term) {
    this.#term = term;
  }

  watch(): Promise<void> {
    const { release, clock } = this.#term;
    return watch<V1Pod>(
      this.#term,
      paths.pods(release.jobNamespace),
      { labelSelector: ANCHORED },
      {
        put: (pod) => this.#put(pod),
        drop: ({ name }) => {
          const berth = this.berths.get(name);
          if (berth) berth.goneAt = clock();
          if (this.scouts.delete(name) || this.aides.delete(name)) this.#placeholderLeftAt = clock();
          this.#term.wake();
        },
      },
    );
  }

  noteStages(node: string, stages: Advert["berths"]): void {
    for (const id in stages) {
      const [berth, stage] = [this.berths.get(id), stages[id]];
      if (berth?.node !== node || !stage || stage === berth.stage) continue;
      berth.stage = stage;
      berth.stageAt = this.#term.clock();
      if (stage !== "unregistered") berth.registeredAt ??= berth.stageAt;
    }
  }

  /** Returns the berth, unless the message is about none of ours or has come before. */
  noteMessage(set: string, message: JobMessage): Berth | undefined {
    const berth = this.berths.get(message.runnerName);
    if (berth?.set !== set) return undefined;
    if (message.messageType === "JobStarted" && !berth.job) berth.takenAt = this.#term.clock();
    else if (message.messageType === "JobCompleted" && berth.completedAt === undefined) {
      berth.completedAt = this.#term.clock();
      berth.givenUp = berth.lost && message.result === "failed";
      berth.holdUntil = undefined;
    } else return undefined;
    berth.job = jobRef(message);
    return berth;
  }

  /** Room that comes free goes to a waiting scout about as fast as to our lease. It is then cleared again. */
  mayHaveLostToScout({ pod, madeAt }: Berth): boolean {
    const hadRivals = this.scouts.size + this.aides.size > 0 || this.#placeholderLeftAt >= madeAt;
    return hadRivals && /Insufficient|Too many pods/.test(pod?.trouble?.message ?? "");
  }

  #put(pod: V1Pod): void {
    const { clock, names } = this.#term;
    if (pod.metadata?.ownerReferences?.[0]?.name !== names.anchor) return;
    const [view, now] = [viewOf(pod), clock()];
    const { name, set, pool, revision } = view;
    if (view.role === "scout") {
      const scout: Scout = this.scouts.get(name) ?? { name, set, revision, madeAt: now };
      const landing = view.bound ? { landedAt: scout.landedAt ?? now, room: podRoom(pod) } : undefined;
      this.scouts.set(name, Object.assign(scout, { pod: view }, landing));
    } else if (view.role !== "runner") this.aides.set(name, view);
    else {
      const berth: Berth = this.berths.get(name) ?? {
        id: name,
        set,
        pool,
        revision,
        node: view.node ?? "",
        room: podRoom(pod),
        madeAt: now,
        stageAt: now,
        registration: "maybe",
      };
      // The agent deletes a pod that has ended, which must not read as a deletion that ended it.
      if (!berth.pod?.exit) berth.pod = view;
      if (view.exit) berth.exitedAt ??= now;
      this.berths.set(name, berth);
    }
    this.#term.wake();
  }
}
