export interface Counts {
  /** From GitHub's statistics: assigned jobs include running ones. */
  assigned: number;
  running: number;
  /** Our berths that run a job. */
  busy: number;
  /** Our berths that are starting or idle. */
  ready: number;
  /** Our berths that still exist, and will take no job. */
  leaving: number;
  minRunners: number;
  maxRunners: number;
}

export interface Demand {
  /** Jobs that no runner has taken. */
  waiting: number;
  /** New berths to launch, for waiting jobs and for `minRunners`. */
  forJobs: number;
  forWarmth: number;
  /** Ready berths that nothing needs, and how many of those are past `maxRunners`. */
  surplus: number;
  overLimit: number;
  /**
   * Jobs that GitHub counts as running though their runner is gone. That lasts 10 minutes after a runner is lost. They
   * need no berth, and must not use up the capacity that we advertise.
   */
  orphanedJobs: number;
}

export function demandOf({ assigned, running, busy, ready, leaving, minRunners, maxRunners }: Counts): Demand {
  const orphanedJobs = Math.max(0, running - busy);
  const waiting = Math.max(0, assigned - orphanedJobs - busy);
  const slots = Math.max(0, maxRunners - busy);
  const wanted = Math.min(slots, waiting + minRunners);
  const missing = Math.max(0, Math.min(wanted, slots - leaving) - ready);
  const forJobs = Math.min(missing, Math.max(0, waiting - ready));
  return {
    waiting,
    forJobs,
    forWarmth: missing - forJobs,
    surplus: Math.max(0, ready - wanted),
    overLimit: Math.max(0, ready - slots),
    orphanedJobs,
  };
}
