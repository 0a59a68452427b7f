import type { V1Pod, V1ResourceQuota } from "@kubernetes/client-node";
import type { Pool } from "../../shared/config/schema.ts";
import { formatQuantity, parseQuantity } from "../../shared/pods/quantity.ts";
import { namesOf, type Release } from "../../shared/config/release.ts";
import { plus, podRoom, type Room, toRoom } from "../../shared/pods/room.ts";
import { runnerPod } from "../../shared/runner-pod/runner-pod.ts";
import { counted } from "../terminal.ts";
import type { Check } from "./check.ts";

const prefixed = (prefix: string, room: Room): Room =>
  Object.fromEntries(Object.entries(room).map(([name, amount]) => [prefix + name, amount]));

function claimCharges({ spec }: V1Pod): Room[] {
  const claims = (spec?.volumes ?? []).flatMap(({ ephemeral }) => ephemeral?.volumeClaimTemplate?.spec ?? []);
  return claims.flatMap(({ storageClassName, resources }) => {
    const charge = { persistentvolumeclaims: 1, ...prefixed("requests.", toRoom(resources?.requests)) };
    const byClass = storageClassName ? prefixed(`${storageClassName}.storageclass.storage.k8s.io/`, charge) : {};
    return [charge, byClass, { "count/persistentvolumeclaims": 1 }];
  });
}

/** What one berth counts against a quota, by the quota's names. `admitted` includes what the cluster injects. */
function chargeOf(pool: Pool, release: Release, admitted: Room | undefined): Room {
  const pod = runnerPod(pool, { names: namesOf(release), poolKey: "", agentIp: "" }, "");
  const { pods = 1, ...requests } = admitted ?? podRoom(pod);
  const { containers = [], initContainers = [] } = pod.spec ?? {};
  const running = [...containers, ...initContainers.filter(({ restartPolicy }) => restartPolicy === "Always")];
  return [
    { ...requests, pods, "count/pods": pods },
    prefixed("requests.", requests),
    ...running.map(({ resources }) => prefixed("limits.", toRoom(resources?.limits))),
    ...claimCharges(pod),
  ].reduce(plus);
}

/** Judges a quota of the job namespace by the resource in which it allows the fewest berths. */
export function checkQuota(quota: V1ResourceQuota, pool: Pool, release: Release, admitted: Room | undefined): Check[] {
  const charge = chargeOf(pool, release, admitted);
  const bounds = Object.entries(quota.spec?.hard ?? {}).flatMap(([key, hard]) => {
    const resource = key.replace(/^(requests|limits)\./, "");
    const each = charge[key];
    if (!each) return [];
    const limit = parseQuantity(resource, hard);
    const used = parseQuantity(resource, quota.status?.used?.[key] ?? 0);
    const text = `${key} is limited to ${hard}, and a berth takes ${formatQuantity(resource, each)}`;
    return [{ text, berths: Math.floor(limit / each), isFull: limit - used < each }];
  });
  const [tightest] = bounds.toSorted((a, b) => a.berths - b.berths);
  if (!tightest) return [];
  const { name } = quota.metadata ?? {};
  const subject = `pool ${pool.name}`;
  const fix = `kubectl -n ${release.jobNamespace} edit resourcequota ${name}`;
  const isScoped = Boolean(quota.spec?.scopes ?? quota.spec?.scopeSelector);
  const named = `the quota ${name}${isScoped ? ", if its scope covers jobs," : ""}`;
  if (tightest.berths === 0) {
    return [
      { verdict: isScoped ? "warn" : "fail", subject, message: `${named} allows no berth: ${tightest.text}`, fix },
    ];
  }
  const full = bounds.find(({ isFull }) => isFull);
  if (full) return [{ verdict: "warn", subject, message: `${named} is used up: ${full.text}`, fix }];
  return [
    { verdict: "ok", subject, message: `${named} allows ${counted(tightest.berths, "berth")}: ${tightest.text}` },
  ];
}
