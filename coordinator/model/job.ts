import type { JobMessage } from "../../shared/github/wire.ts";
import type { JobRef } from "../../shared/protocol/ledger.ts";

export function jobRef({ jobDisplayName, ownerName, repositoryName, workflowRunId }: JobMessage): JobRef {
  return { name: jobDisplayName.slice(0, 200), owner: ownerName, repository: repositoryName, runId: workflowRunId };
}

export function runUrl(githubUrl: string, { owner, repository, runId }: JobRef): string {
  return `${new URL(githubUrl).origin}/${encodeURIComponent(owner)}/${encodeURIComponent(repository)}/actions/runs/${runId}`;
}
