import type { V1Pod } from "@kubernetes/client-node";
import { poolsOf } from "../../shared/config/schema.ts";
import { LABEL } from "../../shared/pods/labels.ts";
import { describeRoom } from "../../shared/pods/room.ts";
import type { PoolStatus, Problem, Status } from "../../shared/protocol/status.ts";
import { fitAdvice, OPT_IN } from "../report/advice.ts";
import { whyNotReady, isReady } from "../report/own-pods.ts";
import { counted, some } from "../terminal.ts";
import type { Check } from "./check.ts";
import type { Facts } from "./facts.ts";
import { checkQuota } from "./quotas.ts";

/** Problems that keep no job from running. */
const MINOR = new Set<Problem["topic"]>(["Rerun", "Removal"]);

const fromProblem = ({ topic, pool, message }: Problem): Check => ({
  verdict: MINOR.has(topic) ? "warn" : "fail",
  subject: pool ? `pool ${pool}` : topic.toLowerCase(),
  message,
});

function* coordinatorChecks({ status, coordinators = [], unread }: Facts): Generator<Check> {
  const subject = "coordinator";
  if (!status) return yield { verdict: "fail", subject, message: unread.status ?? "there is no status" };
  yield { verdict: "ok", subject, message: `${status.leader} leads` };
  const notReady = whyNotReady(coordinators.filter(({ metadata }) => !metadata?.deletionTimestamp));
  if (notReady) yield { verdict: "warn", subject, message: notReady };
  if (status.draining)
    yield { verdict: "fail", subject, message: "the release is drained", fix: "berth drain --cancel" };
  else if (status.pools.length === 0)
    yield { verdict: "fail", subject: "pools", message: "none runs", fix: "add one under pools" };
  const active = new Set(status.pools.map(({ name }) => name));
  yield* status.problems.filter(({ pool = "" }) => !active.has(pool)).map(fromProblem);
}

/** The kubectl arguments that best show why these agent pods do not serve their nodes. */
function commandToInspect(agents: V1Pod[]): string {
  if (agents.length === 0) return "describe daemonsets";
  return agents.every(isReady) ? `logs ${agents[0]?.metadata?.name}` : "describe pods";
}

function* nodeChecks({ release, agents = [], autoscaled }: Facts, { nodes, pools }: Status): Generator<Check> {
  const optedIn = nodes.filter(({ state }) => state !== "not-opted-in");
  const open = optedIn.filter(({ state }) => state === "open").length;
  // A node that is draining may or may not have the label.
  if (optedIn.every(({ state }) => state === "draining")) {
    const message = `none of ${nodes.length} is in service with the label ${LABEL.enabled}=true`;
    const fix = autoscaled ? "nothing, if the autoscaler's node template has that label" : OPT_IN;
    yield { verdict: autoscaled ? "warn" : "fail", subject: "nodes", message, fix };
  } else yield { verdict: "ok", subject: "nodes", message: `${open} of ${nodes.length} opted in and open` };

  // Windows nodes get agents only once there is a Windows pool.
  const served = new Set<string>(["linux", ...pools.map(({ os }) => os)]);
  const agentless = optedIn.filter(({ state, os }) => state === "no-agent" && served.has(os)).map(({ name }) => name);
  if (agentless.length === 0) return;
  const theirs = agents.filter(({ spec }) => !spec?.nodeName || agentless.includes(spec.nodeName));
  const kubectl = `kubectl -n ${release.namespace}`;
  const running = theirs.find(isReady)?.metadata?.name;
  const cause =
    whyNotReady(theirs) ?? (running ? `the pod ${running} cannot reach the coordinator` : "there is no pod");
  yield {
    verdict: "fail",
    subject: "agents",
    message: `missing on ${some(agentless)}: ${cause}`,
    fix: `see ${kubectl} ${commandToInspect(theirs)}`,
  };
}

function fitCheck(pool: PoolStatus, berth: string, autoscaled: boolean): Omit<Check, "subject"> {
  const { nodes, others } = pool.fit;
  if (nodes > 0) return { verdict: "ok", message: `a berth of ${berth} fits ${counted(nodes, "node")}` };
  const mayGrow = autoscaled && pool.intake === "elastic";
  return {
    verdict: mayGrow ? "warn" : "fail",
    message: `a berth of ${berth} fits no node: ${others || "there are none"}`,
    fix: `${mayGrow ? "nothing, if the autoscaler can add such a node; else " : ""}${fitAdvice(pool)}`,
  };
}

function* poolChecks(pool: PoolStatus, status: Status, autoscaled: boolean): Generator<Check> {
  const { name, room, github, notes, maxRunners } = pool;
  const subject = `pool ${name}`;
  const problems = status.problems.filter((problem) => problem.pool === name);
  const has = (wanted: Problem["topic"]) => problems.some(({ topic }) => topic === wanted);
  const pending = (message: string): Check => ({
    verdict: "fail",
    subject,
    message,
    fix: "run this again in a moment",
  });
  yield* problems.map(fromProblem);
  if (github.healthy) yield { verdict: "ok", subject, message: `the credentials may manage runners at ${github.url}` };
  else if (!has("GitHub")) yield pending(`${github.url} has not answered yet`);
  if (room) {
    yield { verdict: "ok", subject, message: "the cluster admits its pods, and has the storage class that they need" };
    yield { subject, ...fitCheck(pool, describeRoom(room), autoscaled) };
  } else if (!has("Pods")) yield pending("its pods have not been tried yet");
  if (maxRunners === 0) yield { verdict: "warn", subject, message: "it is paused by maxRunners: 0" };
  for (const message of notes) yield { verdict: "warn", subject, message };
}

export function diagnose(facts: Facts): Check[] {
  const { release, status, values, quotas = [], autoscaled, unread } = facts;
  const roomOf = (name: string) => status?.pools.find((pool) => pool.name === name)?.room;
  return [
    ...coordinatorChecks(facts),
    ...(status ? nodeChecks(facts, status) : []),
    ...(status?.pools.flatMap((pool) => [...poolChecks(pool, status, autoscaled)]) ?? []),
    ...(values ? poolsOf(values) : []).flatMap((pool) =>
      quotas.flatMap((quota) => checkQuota(quota, pool, release, roomOf(pool.name))),
    ),
    ...Object.entries(unread)
      .filter(([part]) => part !== "status")
      .map(([subject, reason]): Check => ({ verdict: "warn", subject, message: `not checked: ${reason}` })),
  ];
}
