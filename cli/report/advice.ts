import { LABEL } from "../../shared/pods/labels.ts";
import type { FailureStatus, Obstacle, PoolStatus, Status, Wait } from "../../shared/protocol/status.ts";

export const OPT_IN = `kubectl label node NODE ${LABEL.enabled}=true`;

const sizeKey = ({ name, mode }: PoolStatus) =>
  `pools.${name}.${mode === "kubernetes" ? "workflow" : "runner"}.resources`;

/** For a pool whose berth no node would hold even if it were empty. Each kind of obstacle has its own cure. */
export function fitAdvice(pool: PoolStatus): string {
  const cures: [Obstacle[], string][] = [
    [["size"], `lower ${sizeKey(pool)}, or add larger nodes`],
    [["platform"], "add nodes of the pool's os and arch"],
    [["selector"], "match runner.template's nodeSelector and affinity to your nodes"],
    [["taint"], "add a toleration to runner.template"],
    [["not-opted-in"], `opt nodes in: ${OPT_IN}`],
    [["no-agent"], "run berth doctor to see why agents are missing"],
    [["draining", "not-ready", "closed"], "bring nodes back into service"],
  ];
  const found = cures
    .filter(([kinds]) => kinds.some((kind) => pool.fit.obstacles.includes(kind)))
    .map(([, cure]) => cure);
  return found.join("; or ") || `add nodes with the label ${LABEL.enabled}=true`;
}

function roomAdvice(pool: PoolStatus, { nodes }: Status): string {
  const autoscaler =
    pool.scouts > 0 ? `; an autoscaler adds a node only if its template has ${LABEL.enabled}=true` : "";
  if (pool.fit.nodes === 0) return fitAdvice(pool) + autoscaler;
  const more = nodes.some(({ state }) => state === "not-opted-in") ? `opt more nodes in (${OPT_IN})` : "add nodes";
  return `jobs start as room frees up; to be quicker, ${more} or lower ${sizeKey(pool)}${autoscaler}`;
}

export function waitAdvice({ reason }: Wait, pool: PoolStatus, status: Status): string | undefined {
  const advice: Record<Wait["reason"], () => string> = {
    starting: () => `raise pools.${pool.name}.minRunners to have runners ready`,
    paced: () => "raise jobs.startsPerNode",
    "no-room": () => roomAdvice(pool, status),
    "max-runners": () => `raise pools.${pool.name}.maxRunners`,
    failing: () => "fix the pool's problem; it is tried again by itself",
  };
  // A newer coordinator may know more reasons.
  return advice[reason]?.();
}

export function failureAdvice({ kind, pool }: FailureStatus): string | undefined {
  if (kind === "lost") return `re-run the job; pools.${pool}.reruns does that by itself`;
  return kind === "refused" ? "nothing, unless it recurs: the berth is placed again" : undefined;
}
