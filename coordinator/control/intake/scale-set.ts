import type { Pool } from "../../../shared/config/schema.ts";
import type { Connection } from "../../../shared/github/connection.ts";
import { allow, isAnswer } from "../../../shared/github/errors.ts";
import { createScaleSet, findGroup, findScaleSet, relabelScaleSet } from "../../../shared/github/scale-sets.ts";
import { closeSession, openSession } from "../../../shared/github/sessions.ts";
import type { ScaleSet, Session } from "../../../shared/github/wire.ts";
import type { ScaleSetRecord } from "../../../shared/protocol/ledger.ts";
import { Refusal } from "../../../shared/runtime/errors.ts";
import type { Logger } from "../../../shared/runtime/log.ts";
import { poolKeyOf } from "../../model/pool/pool.ts";
import type { Ledger } from "../../state/ledger.ts";
import type { ProblemSink } from "../../state/problems.ts";

export interface ScaleSetParts {
  log: Logger;
  /** This replica's pod name, which GitHub shows as the session's owner. */
  identity: string;
  ledger: Pick<Ledger, "scaleSets" | "recordScaleSet">;
  problems: ProblemSink;
}

const servedElsewhere = ({ name }: Pool) =>
  new Refusal(
    `something else, such as ARC, serves the scale set ${name}, so Berth leaves it alone: remove it there, give this pool another name, or set adopt: true to take the set over once it is free`,
  );

/** The pool's name and labels. GitHub ignores their case, so each is given once, in its first spelling. */
function labelsOf({ name, labels }: Pool): string[] {
  const spellings = Map.groupBy([name, ...labels], (label) => label.toLowerCase());
  return [...spellings.values()].map(([first = ""]) => first);
}

/** The labels that the scale set lacks, or has and should not. */
function wrongLabels(scaleSet: ScaleSet, wanted: string[]): string[] {
  const actual = new Set(scaleSet.labels.map(({ name }) => name.toLowerCase()));
  return [...new Set(wanted.map((label) => label.toLowerCase())).symmetricDifference(actual)];
}

async function alignLabels(problems: ProblemSink, github: Connection, pool: Pool, scaleSet: ScaleSet): Promise<void> {
  const wanted = labelsOf(pool);
  let wrong = wrongLabels(scaleSet, wanted);
  if (wrong.length > 0) {
    const updated = await relabelScaleSet(github, scaleSet.id, wanted).catch(allow(400));
    wrong = wrongLabels(updated ?? scaleSet, wanted);
  }
  const subject = { topic: "Labels", pool: pool.name, poolKey: poolKeyOf(pool) } as const;
  if (wrong.length === 0) return problems.clear(subject);
  problems.raise(
    subject,
    `GitHub did not apply the change to the labels ${wrong.join(", ")}: GHES needs 3.21, or 3.18 with DistributedTask.AllowRunnerScaleSetCustomLabels; elsewhere, remove the pool and add it again`,
  );
}

function record({ ledger }: ScaleSetParts, pool: Pool, fields: Partial<ScaleSetRecord>): Promise<void> {
  const { name, github, runnerGroup, proxy, githubServerTLS } = pool;
  return ledger.recordScaleSet(poolKeyOf(pool), { name, github, runnerGroup, proxy, githubServerTLS, ...fields });
}

async function findOrCreate(parts: ScaleSetParts, github: Connection, pool: Pool): Promise<ScaleSet> {
  const group = await findGroup(github, pool.runnerGroup);
  const found = await findScaleSet(github, group, pool.name);
  if (found) return found;
  // Recorded before the create, so that the scale set is known as ours even if GitHub's answer is lost.
  await record(parts, pool, {});
  const created = await createScaleSet(github, group, pool.name, labelsOf(pool));
  await record(parts, pool, { id: created.id });
  parts.log.info({ pool: pool.name }, "scale set created");
  return created;
}

/** Finds or creates the pool's scale set, and opens its one session. A scale set that is in use is never taken over. */
export async function openScaleSet(
  parts: ScaleSetParts,
  github: Connection,
  pool: Pool,
): Promise<{ scaleSetId: number; session: Session }> {
  const scaleSet = await findOrCreate(parts, github, pool);
  const { id } = scaleSet;
  const known = parts.ledger.scaleSets.get(poolKeyOf(pool));
  if (known?.foreign && !pool.adopt) throw servedElsewhere(pool);
  const isOurs = known !== undefined && !known.foreign && (known.id ?? id) === id;
  if (isOurs && known.sessionId) await closeSession(github, id, known.sessionId);

  const session = await openSession(github, id, parts.identity).catch(async (error: unknown) => {
    if (!isAnswer(error, 409)) throw error;
    if (isOurs || pool.adopt) {
      throw new Error("GitHub still holds an earlier session of this scale set; waiting for it to end");
    }
    await record(parts, pool, { foreign: true });
    throw servedElsewhere(pool);
  });
  await record(parts, pool, { id, sessionId: session.sessionId });
  await alignLabels(parts.problems, github, pool, scaleSet);
  return { scaleSetId: id, session };
}
