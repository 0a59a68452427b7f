import type { PodView } from "../../shared/pods/pod-view.ts";
import type { Room } from "../../shared/pods/room.ts";
import type { Clock } from "../../shared/runtime/time.ts";
import type { Scout } from "../model/scout.ts";

/** Our pods that run nothing of a job: scouts, and the fences and ushers that clear a node. */
export class PausePodStore {
  readonly #scouts = new Map<string, Scout>();
  readonly #clearingPods = new Map<string, PodView>();
  readonly #clock: Clock;
  #lastGoneAt = Number.NEGATIVE_INFINITY;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get scouts(): ReadonlyMap<string, Scout> {
    return this.#scouts;
  }

  get clearingPods(): ReadonlyMap<string, PodView> {
    return this.#clearingPods;
  }

  /** Whether any such pod has existed at or after a time. */
  anySince(time: number): boolean {
    return this.#scouts.size + this.#clearingPods.size > 0 || this.#lastGoneAt >= time;
  }

  scoutRequested(name: string, poolKey: string, revision: string): void {
    this.#scouts.set(name, { name, poolKey, revision, requestedAt: this.#clock() });
  }

  scoutCreated(name: string): void {
    this.#update(name, { createdAt: this.#clock() });
  }

  scoutSeen(pod: PodView, room: Room): void {
    const { name, poolKey, revision } = pod;
    if (!this.#scouts.has(name)) this.scoutRequested(name, poolKey, revision);
    const landedAt = this.#scouts.get(name)?.landedAt ?? this.#clock();
    this.#update(name, pod.bound ? { pod, landedAt, room } : { pod });
  }

  scoutLeaving(name: string, leaving: boolean): void {
    this.#update(name, { leaving });
  }

  /** For a scout whose pod never came. */
  forgetScout(name: string): void {
    this.#scouts.delete(name);
  }

  clearingPodSeen(pod: PodView): void {
    this.#clearingPods.set(pod.name, pod);
  }

  podGone(name: string): void {
    const wasKnown = this.#scouts.delete(name) || this.#clearingPods.delete(name);
    if (wasKnown) this.#lastGoneAt = this.#clock();
  }

  #update(name: string, fields: Partial<Scout>): void {
    const scout = this.#scouts.get(name);
    if (scout) this.#scouts.set(name, { ...scout, ...fields });
  }
}
