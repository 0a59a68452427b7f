// Runs a workflow: queues each job when it is ready, and reports how it ended.
import PQueue from "p-queue";
import { messageOf } from "../../../shared/runtime/errors.ts";
import type { JobSpec } from "../github/index.ts";
import { type Conclusion, conclude, type Instance, type JobPlan, planJob, type Run, readyJobs } from "./plan.ts";

export interface Ending {
  result: "succeeded" | "failed" | "canceled";
  outputs: Record<string, string>;
  runnerName?: string;
}

export interface Services {
  /** Queues a job and waits for its end. The signal cancels it. */
  execute(spec: JobSpec, cancel: AbortSignal): Promise<Ending>;
  print(line: string): void;
}

const RESULTS = { succeeded: "success", failed: "failure", canceled: "cancelled" } as const;

async function runInstance(
  { name, spec, continueOnError }: Instance,
  cancel: AbortSignal,
  services: Services,
): Promise<Conclusion> {
  try {
    const { result, outputs, runnerName }: Ending = cancel.aborted
      ? { result: "canceled", outputs: {} }
      : await services.execute(spec, cancel);
    services.print(runnerName ? `${name}: ${result} on ${runnerName}` : `${name}: ${result}`);
    return { result: result === "failed" && continueOnError ? "success" : RESULTS[result], outputs };
  } catch (error) {
    services.print(`${name}: failed: ${messageOf(error)}`);
    return { result: "failure", outputs: {} };
  }
}

async function runInstances(plan: JobPlan, interrupt: AbortSignal, services: Services): Promise<Conclusion> {
  const failedFast = new AbortController();
  const cancel = AbortSignal.any([interrupt, failedFast.signal]);
  const ended: Conclusion[] = [];
  const tasks = plan.instances.map((instance) => async () => {
    const conclusion = await runInstance(instance, cancel, services);
    ended.push(conclusion);
    if (conclusion.result === "failure" && plan.failFast) failedFast.abort();
  });
  await new PQueue({ concurrency: plan.maxParallel }).addAll(tasks);
  return conclude(ended);
}

/** True if every job succeeded or was skipped. After an interrupt, running jobs are cancelled and no other starts. */
export async function runWorkflow(run: Run, services: Services, interrupt: AbortSignal): Promise<boolean> {
  const concluded = new Map<string, Conclusion>();
  const running = new Map<string, Promise<[string, Conclusion]>>();

  async function runJob(key: string): Promise<Conclusion> {
    try {
      const plan = planJob(run, key, concluded);
      if (plan) return await runInstances(plan, interrupt, services);
      services.print(`${key}: skipped`);
      return { result: "skipped", outputs: {} };
    } catch (error) {
      services.print(`${key}: failed: ${messageOf(error)}`);
      return { result: "failure", outputs: {} };
    }
  }

  while (concluded.size < Object.keys(run.workflow.jobs).length) {
    for (const key of readyJobs(run.workflow, concluded)) {
      if (!running.has(key))
        running.set(
          key,
          runJob(key).then((conclusion) => [key, conclusion]),
        );
    }
    const [key, conclusion] = await Promise.race(running.values());
    running.delete(key);
    concluded.set(key, conclusion);
  }
  return concluded.values().every(({ result }) => result === "success" || result === "skipped");
}
