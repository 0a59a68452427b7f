import type { Pool } from "../../../shared/config/schema.ts";
import { Refusal } from "../../../shared/runtime/errors.ts";
import { shortHash } from "../../../shared/runtime/hash.ts";
import { addressOf } from "../../../shared/github/address.ts";
import type { Connection } from "../../../shared/github/connection.ts";
import { allow, isAnswer } from "../../../shared/github/errors.ts";
import { createScaleSet, findGroup, findScaleSet, relabelScaleSet } from "../../../shared/github/scale-sets.ts";
import { closeSession, openSession } from "../../../shared/github/sessions.ts";
import type { ScaleSet, Session } from "../../../shared/github/wire.ts";
import type { ScaleSetRecord } from "../../../shared/protocol/ledger.ts";
import type { Ledger } from "../../state/ledger.ts";
import type { Term } from "../../term.ts";

/** Identifies a scale set. A pool that moves to another URL or group is a new one, and its old set drains. */
export function setKey({ name, github, runnerGroup = "default" }: Pool): string {
  return shortHash([addressOf(github.url).url, runnerGroup, name].map((part) => part.toLowerCase()));
}

function recordOf({ name, github, runnerGroup, proxy, githubServerTLS }: Pool): ScaleSetRecord {
  return { name, github, runnerGroup, proxy, githubServerTLS };
}

const foreign = ({ name }: Pool) =>
  new Refusal(
    `something else, such as ARC, serves the scale set ${name}, so Berth leaves it alone: remove it there, give this pool another name, or set adopt: true to take the set over once it is free`,
  );

async function alignLabels(term: Term, github: Connection, pool: Pool, key: string, set: ScaleSet): Promise<void> {
  const fold = (labels: string[]) => new Set(labels.map((label) => label.toLowerCase()));
  const wanted = labelsOf(pool);
  const difference = ({ labels }: ScaleSet) => [
    ...fold(wanted).symmetricDifference(fold(labels.map(({ name }) => name))),
  ];
  const updated = difference(set).length > 0 ? await relabelScaleSet(github, set.id, wanted).catch(allow(400)) : set;
  const wrong = difference(updated ?? set);
  const subject = { topic: "Labels", pool: pool.name, set: key } as const;
  if (wrong.length === 0) return term.problems.clear(subject);
  term.problems.raise(
    subject,
    `GitHub did not apply the change to the labels ${wrong.join(", ")}: GHES needs 3.21, or 3.18 with DistributedTask.AllowRunnerScaleSetCustomLabels; elsewhere, remove the pool and add it again`,
  );
}

function labelsOf({ name, labels }: Pool): string[] {
  return [...Map.groupBy([name, ...labels], (label) => label.toLowerCase()).values()].map(([first = ""]) => first);
}

/** Finds or makes the pool's scale set and opens its one session. A set that we find in use is never taken over. */
export async function claimScaleSet(
  term: Term,
  ledger: Ledger,
  github: Connection,
  pool: Pool,
): Promise<{ setId: number; session: Session }> {
  const key = setKey(pool);
  const record = async (fields: Partial<ScaleSetRecord>) => {
    ledger.sets[key] = { ...recordOf(pool), ...fields };
    await ledger.save();
  };
  const group = await findGroup(github, pool.runnerGroup);
  let set = await findScaleSet(github, group, pool.name);
  if (!set) {
    // Recorded first, so that the set is known as ours even if the answer is lost.
    await record({});
    set = await createScaleSet(github, group, pool.name, labelsOf(pool));
    await record({ id: set.id });
    term.log.info({ pool: pool.name }, "scale set created");
  }
  const known = ledger.sets[key];
  if (known?.foreign && !pool.adopt) throw foreign(pool);
  const ours = known && !known.foreign && (known.id ?? set.id) === set.id;
  if (ours && known.sessionId) await closeSession(github, set.id, known.sessionId);
  const { id } = set;
  const session = await openSession(github, id, term.identity).catch(async (error: unknown) => {
    if (!isAnswer(error, 409)) throw error;
    if (ours || pool.adopt)
      throw new Error("GitHub still holds an earlier session of this scale set; waiting for it to end");
    await record({ foreign: true });
    throw foreign(pool);
  });
  await record({ id, sessionId: session.sessionId });
  await alignLabels(term, github, pool, key, set);
  return { setId: id, session };
}
