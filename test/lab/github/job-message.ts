// Turns a job into the message that its runner acquires.
import { dirname } from "node:path/posix";
import { type JobMessage, SIMULATION_VARIABLE, type StepMessage } from "../runner/protocol.ts";
import { toStepMessage } from "../runner/step-message.ts";
import { toContextData, toToken } from "../runner/tokens.ts";
import type { Job } from "./job.ts";
import type { JobSpec, StepSpec } from "./spec.ts";

export const FEED_PATH = "/_feed";

/** The features that GitHub turns on for a job. Without the first, the runner ignores its container hook. */
const FEATURES = [
  "DistributedTask.AllowRunnerContainerHooks",
  "DistributedTask.UseContainerPathForTemplate",
  "actions_service_container_command",
  "actions_send_job_level_annotations",
  "actions_display_helpful_actions_download_errors",
];

export interface Delivery {
  /** Where the runner reaches the stand-in, with no path. */
  origin: string;
  runService: string;
  lockedUntil: string;
}

const workflowFile = ({ workflow = "ci" }: JobSpec) => `.github/workflows/${workflow}.yml`;

function githubContext({ spec, run, attempt, githubToken }: Job, origin: string) {
  const ref = "refs/heads/main";
  return {
    actor: "lab",
    api_url: `${origin}/api/v3`,
    base_ref: "",
    event: { repository: { full_name: run.repository, default_branch: "main" } },
    event_name: spec.eventName ?? "push",
    graphql_url: `${origin}/api/graphql`,
    head_ref: "",
    ref,
    ref_name: "main",
    ref_type: "branch",
    repository: run.repository,
    repository_owner: dirname(run.repository),
    retention_days: "90",
    run_attempt: String(attempt),
    run_id: String(run.id),
    run_number: "1",
    server_url: origin,
    sha: "0".repeat(40),
    token: githubToken,
    workflow: spec.workflow ?? "ci",
    workflow_ref: `${run.repository}/${workflowFile(spec)}@${ref}`,
    ...(spec.contexts?.github as object | undefined),
  };
}

/** The contexts that GitHub knows before the job runs. */
export function serverContexts(job: Job, origin = "") {
  const defaults = { matrix: null, strategy: {}, needs: {}, vars: {}, inputs: {} };
  return { ...defaults, ...job.spec.contexts, github: githubContext(job, origin) };
}

/** A runner that runs steps acts a simulation out. */
function stepsOf({ steps = [], simulate }: JobSpec): StepSpec[] {
  if (!simulate) return steps;
  const { ms, result = "succeeded" } = simulate;
  const wait = { name: "Wait", run: `exec sleep ${ms / 1000}` };
  return result === "succeeded" ? [wait] : [wait, { name: "Fail", run: "exit 1" }];
}

function variablesOf({ spec }: Job, origin: string, token: string): JobMessage["variables"] {
  const secrets = { ...spec.secrets, github_token: token, "system.github.token": token };
  return {
    ...Object.fromEntries(FEATURES.map((name) => [name, { value: "true" }])),
    "system.github.job": { value: spec.key ?? "job" },
    "system.github.launch_endpoint": { value: origin },
    "system.github.results_endpoint": { value: `${origin}/` },
    ...Object.fromEntries(Object.entries(secrets).map(([name, value]) => [name, { value, isSecret: true }])),
    ...(spec.simulate && { [SIMULATION_VARIABLE]: { value: JSON.stringify(spec.simulate) } }),
  };
}

/** Also tells the job which of the runner's steps are the workflow's. */
export function jobMessageFor(job: Job, { origin, runService, lockedUntil }: Delivery): JobMessage {
  const { spec } = job;
  const {
    github: { token, ...github },
    ...others
  } = serverContexts(job, origin);
  const contexts = Object.entries({ ...others, github });
  const steps = stepsOf(spec).map((step, index): StepMessage => {
    const message = toStepMessage(step, index);
    if (!spec.simulate) job.expectStep(message.id, step.id);
    return message;
  });
  const hasServices = Object.keys(spec.services ?? {}).length > 0;
  return {
    messageType: "RunnerJobRequest",
    plan: { planId: job.run.planId },
    timeline: { id: job.jobId },
    jobId: job.jobId,
    jobDisplayName: job.name,
    jobName: "__default",
    jobContainer: spec.container === undefined ? undefined : toToken(spec.container),
    jobServiceContainers: hasServices ? toToken(spec.services) : undefined,
    jobOutputs: spec.outputs && toToken(spec.outputs),
    requestId: 0,
    lockedUntil,
    resources: {
      endpoints: [
        {
          name: "SystemVssConnection",
          url: runService,
          authorization: { scheme: "OAuth", parameters: { AccessToken: job.accessToken } },
          data: { FeedStreamUrl: origin.replace(/^http/, "ws") + FEED_PATH, ResultsServiceUrl: `${origin}/` },
        },
      ],
    },
    contextData: Object.fromEntries(contexts.map(([name, value]) => [name, toContextData(value)])),
    environmentVariables: [spec.env ?? []].flat().map(toToken),
    fileTable: [workflowFile(spec)],
    mask: [],
    steps,
    variables: variablesOf(job, origin, token),
  };
}
