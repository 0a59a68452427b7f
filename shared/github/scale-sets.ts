import { Refusal } from "../runtime/errors.ts";
import type { Connection } from "./connection.ts";
import { allow } from "./errors.ts";
import { groupSchema, listOf, read, type ScaleSet, scaleSetSchema } from "./wire.ts";

export const SCALE_SETS = "/_apis/runtime/runnerscalesets";
const DEFAULT_GROUP = 1;

const asLabels = (names: string[]) => names.map((name) => ({ type: "System", name }));

export async function findGroup(github: Connection, name: string | undefined): Promise<number> {
  if (name === undefined) return DEFAULT_GROUP;
  const path = "/_apis/runtime/runnergroups/";
  const answer = await github.service({ call: "find-group", method: "GET", path, query: { groupName: name } });
  const [group] = read(listOf(groupSchema), answer);
  if (group) return group.id;
  throw new Refusal(
    `${github.address.url} has no runner group ${JSON.stringify(name)}: create it under Settings > Actions > Runner groups, or correct runnerGroup`,
  );
}

export async function findScaleSet(github: Connection, group: number, name: string): Promise<ScaleSet | undefined> {
  const query = { runnerGroupId: String(group), name };
  const answer = await github.service({ call: "find-set", method: "GET", path: SCALE_SETS, query });
  return read(listOf(scaleSetSchema), answer)[0];
}

export async function createScaleSet(
  github: Connection,
  group: number,
  name: string,
  labels: string[],
): Promise<ScaleSet> {
  const body = { name, runnerGroupId: group, labels: asLabels(labels), RunnerSetting: { disableUpdate: true } };
  return read(scaleSetSchema, await github.service({ call: "create-set", method: "POST", path: SCALE_SETS, body }));
}

export async function relabelScaleSet(github: Connection, id: number, labels: string[]): Promise<ScaleSet> {
  const path = `${SCALE_SETS}/${id}`;
  const body = { labels: asLabels(labels) };
  return read(scaleSetSchema, await github.service({ call: "update-set", method: "PATCH", path, body }));
}

export async function deleteScaleSet(github: Connection, id: number): Promise<void> {
  await github.service({ call: "delete-set", method: "DELETE", path: `${SCALE_SETS}/${id}` }).catch(allow(404));
}
