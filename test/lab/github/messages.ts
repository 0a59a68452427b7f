// A scale set's message queue and statistics. Both belong to the set, and outlive its sessions.
import type { Job } from "./job.ts";
import type { QueueMessage, ScaleSet, State, Statistics } from "./state.ts";

const ENVELOPE_SIZE = 50;

const time = (at: number | undefined) => (at === undefined ? "0001-01-01T00:00:00Z" : new Date(at).toISOString());

export function jobMessage(messageType: string, job: Job, extra: object = {}): QueueMessage {
  const [ownerName, repositoryName] = job.run.repository.split("/");
  return {
    messageType,
    runnerRequestId: job.requestId,
    jobId: job.jobId,
    ownerName,
    repositoryName,
    jobWorkflowRef: `${job.run.repository}/.github/workflows/${job.spec.workflow ?? "ci"}.yml@refs/heads/main`,
    jobDisplayName: job.name,
    workflowRunId: job.run.id,
    eventName: job.spec.eventName ?? "push",
    requestLabels: job.spec.labels,
    queueTime: time(job.queuedAt),
    scaleSetAssignTime: time(job.assignedAt),
    runnerAssignTime: time(job.startedAt),
    finishTime: time(job.finishedAt),
    ...extra,
  };
}

export class Messages {
  readonly #state: State;
  #nextId = 100_000_001;

  constructor(state: State) {
    this.#state = state;
  }

  post(set: ScaleSet, message: QueueMessage): void {
    // Waking later lets everything that happens in this turn share an envelope.
    if (set.backlog.push(message) > 1) return;
    setImmediate(() => {
      if (set.backlog.length > 0) for (const wake of set.session?.polls ?? []) wake();
    });
  }

  /** The unacknowledged envelope, whatever `lastMessageId` says, or else a new one if there is anything to tell. */
  envelope(set: ScaleSet) {
    if (!set.envelope && set.backlog.length > 0) {
      const { backlog, unknownMessages } = this.#state.settings;
      const batch = set.backlog.splice(0, ENVELOPE_SIZE - Number(unknownMessages));
      if (unknownMessages) batch.unshift({ messageType: "JobNotYetInvented" });
      if (backlog === "truncated") set.backlog = set.backlog.filter((m) => m.messageType === "JobAvailable");
      set.envelope = { id: this.#nextId++, body: JSON.stringify(batch) };
    }
    if (!set.envelope) return undefined;
    return {
      messageId: set.envelope.id,
      messageType: "RunnerScaleSetJobMessages",
      body: set.envelope.body,
      statistics: this.statistics(set),
    };
  }

  acknowledge(set: ScaleSet, messageId: number): void {
    if (set.envelope?.id === messageId) set.envelope = undefined;
  }

  /** Must follow every change to the set's jobs or runners. */
  recount(set: ScaleSet): void {
    const statistics = {
      totalAvailableJobs: set.offered.size,
      totalAcquiredJobs: 0,
      totalAssignedJobs: set.waiting.size + set.running.size,
      totalRunningJobs: set.running.size,
      totalRegisteredRunners: set.runners.size,
      totalBusyRunners: set.running.size,
      totalIdleRunners: set.idle.size,
    };
    const entry = { at: this.#state.clock.now(), statistics };
    if (this.#state.settings.statisticsLagMs > 0) set.history.push(entry);
    else set.history = [entry];
  }

  /** As clients see them: with the lag and the phantom jobs. */
  statistics(set: ScaleSet): Statistics {
    const cutoff = this.#state.clock.now() - this.#state.settings.statisticsLagMs;
    const tooNew = set.history.findIndex(({ at }) => at > cutoff);
    set.history.splice(0, Math.max(0, (tooNew < 0 ? set.history.length : tooNew) - 1));
    const { statistics } = set.history[0]!;
    return { ...statistics, totalAssignedJobs: statistics.totalAssignedJobs + set.phantomJobs };
  }
}
