import type { Connection } from "../github/connection.ts";
import { deleteScaleSet, findGroup, findScaleSet } from "../github/scale-sets.ts";
import { closeSession } from "../github/sessions.ts";
import type { ScaleSetRecord } from "../protocol/ledger.ts";

/** Deletes a scale set of ours, and with it its offline runners. GitHub refuses while a runner holds a job. */
export async function removeScaleSet(github: Connection, record: ScaleSetRecord): Promise<void> {
  if (record.foreign) return;
  const id = record.id ?? (await findId(github, record));
  if (id === undefined) return;
  if (record.sessionId) await closeSession(github, id, record.sessionId);
  await deleteScaleSet(github, id);
}

/** A record has no id if GitHub's answer to the create was lost. */
async function findId(github: Connection, { runnerGroup, name }: ScaleSetRecord): Promise<number | undefined> {
  const group = await findGroup(github, runnerGroup);
  return (await findScaleSet(github, group, name))?.id;
}
