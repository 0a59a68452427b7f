// Runner.Worker: runs the one job that the listener sends it. Bundled by install.ts for Node 20.
import { JobContext } from "./context.ts";
import { Diagnostics } from "./diagnostics.ts";
import { JobRunner } from "./job-runner.ts";
import { type Assignment, type Order, WORKER_EXIT } from "./worker-channel.ts";

let runner: JobRunner | undefined;

async function work(assignment: Assignment): Promise<number> {
  const diagnostics = new Diagnostics(assignment.root, "Worker");
  diagnostics.masker.addSecretsOf(assignment.job);
  // In the order of the real runner's log. Services appear as the workflow wrote them, before any evaluation.
  const { environmentVariables, fileTable, steps, variables, ...rest } = assignment.job;
  const logged = { environmentVariables, fileTable, steps, variables, ...rest };
  diagnostics.info("Worker", `Job message:\n ${JSON.stringify(logged, null, 2)}`);
  diagnostics.info("JobRunner", `Job ID ${assignment.job.jobId}`);

  const context = new JobContext(assignment, diagnostics);
  runner = new JobRunner(context);
  const completion = await runner.run();
  await context.server.complete(completion);
  diagnostics.info("Worker", "Job completed.");
  return WORKER_EXIT[completion.conclusion];
}

process.title = "Runner.Worker";
process.on("message", (order: Order) => {
  if (order === "cancel") runner?.cancel();
  else if (order === "shutdown") runner?.shutDown();
  else void work(order).then((exitCode) => process.stdout.write("", () => process.exit(exitCode)));
});
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => runner?.shutDown());
process.on("disconnect", () => process.exit(1));
