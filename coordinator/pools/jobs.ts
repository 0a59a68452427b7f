import type { JobMessage } from "../github/wire.ts";

/** Enough to name a job to a person and to find its run. */
export interface JobRef {
  name: string;
  owner: string;
  repository: string;
  runId: number;
}

export function jobRef({ jobDisplayName, ownerName, repositoryName, workflowRunId }: JobMessage): JobRef {
  return { name: jobDisplayName.slice(0, 200), owner: ownerName, repository: repositoryName, runId: workflowRunId };
}

export function runUrl(githubUrl: string, { owner, repository, runId }: JobRef): string {
  return `${new URL(githubUrl).origin}/${encodeURIComponent(owner)}/${encodeURIComponent(repository)}/actions/runs/${runId}`;
}
